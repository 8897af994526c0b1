#include "payload/keystream.h"

/* NOLINTBEGIN(readability-non-const-parameter): keystream.c changes the data */
uint32_t ets_keystream_apply(ets_keystream *stream, const ets_shape *shape, uint32_t offset,
                             uint8_t *data, uint32_t size)
{
    (void)stream, (void)shape, (void)offset, (void)data, (void)size;
    return 0;
}

uint32_t ets_keystream_peek(ets_keystream *stream, const ets_shape *shape, uint32_t offset,
                            uint8_t *data, uint32_t size)
{
    return ets_keystream_apply(stream, shape, offset, data, size);
}
/* NOLINTEND(readability-non-const-parameter) */
