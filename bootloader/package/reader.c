#include "package/reader.h"

#include <string.h>

#define NULL_HEAD 0xf6U
#define LONG_ARGUMENT 24U /* to 27: the argument follows, in 1, 2, 4 or 8 bytes */

typedef struct {
    ets_cbor_type type;
    uint64_t argument;
} cbor_head;

bool ets_require(ets_reader *reader, bool condition)
{
    if (!condition && reader->status == ETS_OK) {
        reader->status = reader->malformed;
    }
    return reader->status == ETS_OK;
}

void ets_read_raw(ets_reader *reader, void *out, size_t size)
{
    if (!ets_require(reader, size <= reader->end - reader->position) || size == 0) {
        return;
    }
    reader->status = reader->source->read(reader->source, reader->position, out, size);
    reader->position += (uint32_t)size;
    if (!ets_require(reader, reader->copy == NULL || size <= reader->copy_room)) {
        return;
    }
    if (reader->whole_hash != NULL) {
        ets_sha256_update(reader->whole_hash, out, size);
    }
    if (reader->part_hash != NULL) {
        ets_sha256_update(reader->part_hash, out, size);
    }
    if (reader->copy != NULL) {
        memcpy(reader->copy, out, size);
        reader->copy += size;
        reader->copy_room -= size;
    }
}

/* RFC 8949, sections 3 and 4.2.1. Null is the format's only simple value. */
static cbor_head read_head(ets_reader *reader)
{
    uint8_t first = NULL_HEAD;
    uint8_t big_endian[8] = {0};

    ets_read_raw(reader, &first, 1);
    cbor_head head = {(ets_cbor_type)(first >> 5), first & 31U};

    if (head.type == ETS_CBOR_NULL) {
        ets_require(reader, first == NULL_HEAD);
        head.argument = 0;
    } else if (head.argument >= LONG_ARGUMENT) {
        const uint32_t size = 1U << ((first & 31U) - LONG_ARGUMENT);
        uint8_t high_half = 0;

        if (ets_require(reader, size <= sizeof big_endian)) {
            ets_read_raw(reader, big_endian, size);
            head.argument = 0;
            for (uint32_t i = 0; i < size; i++) {
                head.argument = head.argument << 8 | big_endian[i];
                high_half |= i < size / 2 ? big_endian[i] : 0;
            }
        }
        ets_require(reader, size == 1 ? head.argument >= LONG_ARGUMENT : high_half != 0);
    }
    return head;
}

uint32_t ets_read_head(ets_reader *reader, ets_cbor_type type)
{
    const cbor_head head = read_head(reader);

    return ets_require(reader, head.type == type && head.argument <= UINT32_MAX)
               ? (uint32_t)head.argument
               : 0;
}

uint64_t ets_read_uint64(ets_reader *reader)
{
    const cbor_head head = read_head(reader);

    return ets_require(reader, head.type == ETS_CBOR_UINT) ? head.argument : 0;
}

int32_t ets_read_int(ets_reader *reader)
{
    const cbor_head head = read_head(reader);

    if (!ets_require(reader, head.type <= ETS_CBOR_NEGATIVE && head.argument <= INT32_MAX)) {
        return 0;
    }
    return head.type == ETS_CBOR_NEGATIVE ? -1 - (int32_t)head.argument : (int32_t)head.argument;
}

void ets_read_bytes(ets_reader *reader, uint8_t *out, size_t size)
{
    ets_expect(reader, ETS_CBOR_BYTES, (uint32_t)size);
    ets_read_raw(reader, out, size);
}

void ets_expect(ets_reader *reader, ets_cbor_type type, uint32_t argument)
{
    ets_require(reader, ets_read_head(reader, type) == argument);
}

void ets_expect_int(ets_reader *reader, int32_t value)
{
    ets_require(reader, ets_read_int(reader) == value);
}

void ets_expect_uints(ets_reader *reader, const uint8_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ets_expect_int(reader, values[i]);
    }
}

uint32_t ets_enter(ets_reader *reader)
{
    const uint32_t size = ets_read_head(reader, ETS_CBOR_BYTES);

    return ets_require(reader, size <= reader->end - reader->position) ? reader->position + size
                                                                       : 0;
}

void ets_leave(ets_reader *reader, uint32_t end)
{
    ets_require(reader, reader->position == end);
}
