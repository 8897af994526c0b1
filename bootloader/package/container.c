/* The MCUboot image around the envelope. */
#include <string.h>

#include "crypto/secure.h"
#include "package/grammar.h"

#define LAST_FORMAT (1U + ETS_FORMAT_2)
#define FLAG_ENCRYPTED 0x08U
#define TLV_MAGIC 0x6907U
#define TLV_SHA256 0x0010U
#define TLV_ENVELOPE 0x00a0U

/* The TLV area up to the envelope's first byte. */
typedef struct {
    uint16_t magic;
    uint16_t size;
    uint16_t digest_type;
    uint16_t digest_size;
    uint8_t digest[ETS_SHA256_SIZE];
    uint16_t envelope_type;
    uint16_t envelope_size;
} tlv_prefix;

/* Leaves the reader at the TLV area. */
static ets_status read_header(ets_reader *reader, ets_fields *fields)
{
    ets_header header = {0};

    reader->malformed = ETS_ERR_NO_PACKAGE;
    ets_read_raw(reader, &header, sizeof header);
    if (!ets_require(reader, header.magic == ETS_HEADER_MAGIC)) {
        return reader->status;
    }
    fields->header = header;
    if (header.format > LAST_FORMAT) {
        return ETS_ERR_TOO_NEW;
    }
    const bool patch = ets_is_format_2(fields) && header.payload <= ETS_PATCHES_MAX &&
                       header.header_size == sizeof header;

    if (header.format == 0 || (header.payload != 0 && !patch) || header.protected_tlv_size != 0 ||
        (header.flags & ~FLAG_ENCRYPTED) != 0 || header.header_size < sizeof header ||
        header.body_size == 0) {
        return ETS_ERR_HEADER;
    }
    if ((uint64_t)header.header_size + header.body_size + sizeof(tlv_prefix) > reader->end) {
        return ETS_ERR_TOO_LARGE;
    }
    fields->encrypted = header.flags == FLAG_ENCRYPTED;
    fields->shape.header = header.header_size;
    fields->shape.body = header.body_size;
    reader->position = ets_body_end(&fields->shape);
    return ETS_OK;
}

/* Leaves the reader at the envelope, and bounded by it. */
static ets_status read_tlv_prefix(ets_reader *reader, tlv_prefix *prefix)
{
    reader->malformed = ETS_ERR_TLV;
    ets_read_raw(reader, prefix, sizeof *prefix);
    if (!ets_require(reader, prefix->magic == TLV_MAGIC && prefix->digest_type == TLV_SHA256 &&
                                 prefix->digest_size == ETS_SHA256_SIZE &&
                                 prefix->envelope_type == TLV_ENVELOPE &&
                                 prefix->size == sizeof *prefix + prefix->envelope_size)) {
        return reader->status;
    }
    if (prefix->envelope_size > ETS_ENVELOPE_MAX ||
        prefix->envelope_size > reader->end - reader->position) {
        return ETS_ERR_TOO_LARGE;
    }
    reader->end = reader->position + prefix->envelope_size;
    return ETS_OK;
}

ets_status ets_package_parse(ets_package *package, const ets_source *source, ets_sha256 *hash,
                             ets_signature_handler *handler, void *context)
{
    ets_reader reader = {.source = source, .end = source->limit, .status = ETS_OK};
    ets_fields *fields = &package->fields;
    tlv_prefix prefix = {0};

    memset(fields, 0, sizeof *fields);
    ETS_TRY(read_header(&reader, fields));
    reader.whole_hash = hash;
    ETS_TRY(read_tlv_prefix(&reader, &prefix));
    fields->shape.tlvs = prefix.size;

    ets_read_envelope(&reader, package, handler, context);

    reader.malformed = ETS_ERR_TLV;
    ets_require(&reader, memcmp(prefix.digest, fields->image_digest, ETS_SHA256_SIZE) == 0);
    return reader.status;
}

ets_status ets_package_stated_digest(uint8_t digest[ETS_SHA256_SIZE], const ets_source *source)
{
    ets_reader reader = {.source = source, .end = source->limit, .status = ETS_OK};
    ets_fields fields;
    tlv_prefix prefix = {0};

    ETS_TRY(read_header(&reader, &fields));
    ETS_TRY(read_tlv_prefix(&reader, &prefix));
    memcpy(digest, prefix.digest, sizeof prefix.digest);
    return ETS_OK;
}

void ets_shape_impose(const ets_shape *shape, uint32_t offset, uint8_t *data, size_t size)
{
    const struct {
        uint32_t offset;
        uint32_t size;
        uint32_t value;
    } fields[] = {
        {offsetof(ets_header, header_size), 2, shape->header},
        {offsetof(ets_header, body_size), 4, shape->body},
        {ets_body_end(shape) + (uint32_t)offsetof(tlv_prefix, size), 2, shape->tlvs},
    };

    for (size_t i = 0; i < sizeof fields / sizeof fields[0]; i++) {
        for (uint32_t byte = 0; byte < fields[i].size; byte++) {
            const uint32_t at = fields[i].offset + byte - offset; /* huge if before `offset` */

            if (at < size) {
                data[at] = (uint8_t)(fields[i].value >> 8 * byte);
            }
        }
    }
}

ets_status ets_source_hash(ets_sha256 *hash, const ets_source *source, uint32_t from, uint32_t to)
{
    uint32_t buffer[256];
    ets_status status = ETS_OK;

    while (from < to && status == ETS_OK) {
        /* Ending on a multiple of the buffer's size lets the hash take whole blocks in place. */
        const uint32_t room = (uint32_t)(sizeof buffer - from % sizeof buffer);
        const uint32_t size = to - from < room ? to - from : room;

        status = source->read(source, from, (uint8_t *)buffer, size);
        ets_sha256_update(hash, buffer, size);
        from += size;
    }
    ets_wipe(buffer, sizeof buffer);
    return status;
}

ets_status ets_source_digest(uint8_t digest[ETS_SHA256_SIZE], const ets_source *source)
{
    ets_sha256 hash;

    ets_sha256_init(&hash);
    const ets_status status = ets_source_hash(&hash, source, 0, source->limit);
    ets_sha256_final(&hash, digest);
    return status;
}
