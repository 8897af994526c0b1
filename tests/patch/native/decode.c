/* Decodes a patch in memory, on this computer or on an emulated CPU. */
#include "decode.h"

#include <string.h>

#include "payload/patch.h"

typedef struct {
    ets_source source;
    const uint8_t *bytes;
    uint32_t *reads_left;
} memory;

static ets_status read_memory(const ets_source *self, uint32_t offset, uint8_t *out, size_t size)
{
    const memory *from = (const memory *)self;

    if (offset > self->limit || size > self->limit - offset) {
        __builtin_trap();
    }
    if ((*from->reads_left)-- == 0) {
        return ETS_ERR_UNREADABLE; /* once: the count wraps round */
    }
    memcpy(out, &from->bytes[offset], size);
    return ETS_OK;
}

ets_status decode(const uint8_t *patch, uint32_t patch_size, const uint8_t *base,
                  uint32_t base_size, uint8_t *out, uint32_t size, uint32_t piece,
                  uint32_t good_reads)
{
    const memory stream = {{read_memory, patch_size}, patch, &good_reads};
    const memory old = {{read_memory, base_size}, base, &good_reads};
    ets_patch state;

    ETS_TRY(ets_patch_open(&state, &stream.source, &old.source, size));
    for (uint32_t done = 0; done < size; done += piece) {
        ETS_TRY(ets_patch_read(&state, &out[done], size - done < piece ? size - done : piece));
    }
    return ets_patch_finish(&state);
}
