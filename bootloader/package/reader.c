#include "package/reader.h"

#include <string.h>

#include <cbor.h>

#define HEAD_MAX 9U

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

/* False for an indefinite length, and for a type that the format does not use. */
static bool describe(const CborValue *value, cbor_head *head)
{
    size_t length = 0;
    CborError error = CborNoError;

    switch (cbor_value_get_type(value)) {
    case CborIntegerType:
        head->type = cbor_value_is_negative_integer(value) ? ETS_CBOR_NEGATIVE : ETS_CBOR_UINT;
        return cbor_value_get_raw_integer(value, &head->argument) == CborNoError;
    case CborTagType:
        head->type = ETS_CBOR_TAG;
        return cbor_value_get_tag(value, &head->argument) == CborNoError;
    case CborByteStringType:
    case CborTextStringType:
        head->type = cbor_value_is_text_string(value) ? ETS_CBOR_TEXT : ETS_CBOR_BYTES;
        error = cbor_value_get_string_length(value, &length);
        break;
    case CborArrayType:
        head->type = ETS_CBOR_ARRAY;
        error = cbor_value_get_array_length(value, &length);
        break;
    case CborMapType:
        head->type = ETS_CBOR_MAP;
        error = cbor_value_get_map_length(value, &length);
        break;
    case CborNullType:
        head->type = ETS_CBOR_NULL;
        break;
    default:
        return false;
    }
    head->argument = length;
    return error == CborNoError;
}

/* RFC 8949, section 4.2.1. */
static size_t shortest_head(uint64_t argument)
{
    if (argument > UINT32_MAX) {
        return 9;
    }
    if (argument > UINT16_MAX) {
        return 5;
    }
    if (argument > UINT8_MAX) {
        return 3;
    }
    return argument > 23 ? 2 : 1;
}

static cbor_head read_head(ets_reader *reader)
{
    uint8_t bytes[HEAD_MAX] = {0};
    size_t size = 0;
    CborParser parser;
    CborValue value;
    CborError error;
    cbor_head head = {ETS_CBOR_NULL, 0};

    /* A byte at a time, so as never to read into the next item. */
    do {
        ets_read_raw(reader, &bytes[size++], 1);
        error = cbor_parser_init(bytes, size, 0, &parser, &value);
    } while (error == CborErrorUnexpectedEOF && size < HEAD_MAX);

    ets_require(reader, error == CborNoError && describe(&value, &head) &&
                            size == shortest_head(head.argument));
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
