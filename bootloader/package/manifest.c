/* The SUIT manifest. Its command sequences are fixed, so they are matched, not interpreted. */
#include "package/grammar.h"

enum { /* members */
    VERSION = 1,
    SEQUENCE_NUMBER = 2,
    COMMON = 3,
    VALIDATE = 7,
    INVOKE = 9,
    INSTALL = 20,
    COMPONENTS = 2,
    SHARED_SEQUENCE = 4,
};

enum { /* components */
    PRIMARY = 0,
    SECONDARY = 1,
};

/* Enters <<[12, component, …]>>, which has `commands` commands in all. */
static uint32_t enter_sequence(ets_reader *reader, uint32_t commands, int32_t component)
{
    const uint32_t end = ets_enter(reader);

    ets_expect(reader, ETS_CBOR_ARRAY, 2 * commands);
    ets_expect_int(reader, SET_COMPONENT);
    ets_expect_int(reader, component);
    return end;
}

uint32_t ets_read_digest_and_size(ets_reader *reader, uint8_t digest[ETS_SHA256_SIZE])
{
    ets_expect_int(reader, IMAGE_DIGEST);
    ets_read_digest(reader, digest);
    ets_expect_int(reader, IMAGE_SIZE);
    return ets_read_head(reader, ETS_CBOR_UINT);
}

/* [[target, h'00'], [target, h'01']]: an image's two slots. */
static void read_components(ets_reader *reader, ets_fields *fields)
{
    uint8_t target[2] = {0};

    ets_expect(reader, ETS_CBOR_ARRAY, 2);
    for (unsigned expected = PRIMARY; expected <= SECONDARY; expected++) {
        uint8_t slot = 0;

        ets_expect(reader, ETS_CBOR_ARRAY, 2);
        ets_read_bytes(reader, &target[expected], 1);
        ets_read_bytes(reader, &slot, 1);
        ets_require(reader, slot == expected);
    }
    fields->target = target[PRIMARY];
    ets_require(reader, target[PRIMARY] == target[SECONDARY] &&
                            (target[PRIMARY] == 0 || ets_is_format_2(fields)));
}

static void read_shared_sequence(ets_reader *reader, ets_package *package)
{
    ets_manifest *manifest = &package->manifest;
    ets_fields *fields = &package->fields;
    const uint32_t end = enter_sequence(reader, 4, PRIMARY);

    ets_expect_int(reader, SET_PARAMETERS);
    ets_expect(reader, ETS_CBOR_MAP, 4);
    ets_expect_int(reader, VENDOR_ID);
    ets_read_bytes(reader, manifest->vendor_id, sizeof manifest->vendor_id);
    ets_expect_int(reader, CLASS_ID);
    ets_read_bytes(reader, manifest->class_id, sizeof manifest->class_id);
    fields->image_size = ets_read_digest_and_size(reader, fields->image_digest);
    ets_require(reader, ets_is_patch(fields) || fields->image_size == ets_body_end(&fields->shape));
    ETS_EXPECT_UINTS(reader, CHECK_VENDOR, REPORT_ALL, CHECK_CLASS, REPORT_ALL);
    ets_leave(reader, end);
}

static void read_common(ets_reader *reader, ets_package *package)
{
    const uint32_t end = ets_enter(reader);

    ets_expect(reader, ETS_CBOR_MAP, 2);
    ets_expect_int(reader, COMPONENTS);
    read_components(reader, &package->fields);
    ets_expect_int(reader, SHARED_SEQUENCE);
    read_shared_sequence(reader, package);
    ets_leave(reader, end);
}

static void read_primary_command(ets_reader *reader, int32_t command, int32_t policy)
{
    const uint32_t end = enter_sequence(reader, 2, PRIMARY);

    ets_expect_int(reader, command);
    ets_expect_int(reader, policy);
    ets_leave(reader, end);
}

static void read_revocations(ets_reader *reader, ets_manifest *manifest)
{
    const uint32_t size = ets_read_head(reader, ETS_CBOR_BYTES);

    if (ets_require(reader,
                    size != 0 && size <= sizeof manifest->revoked && size % ETS_KID_SIZE == 0)) {
        ets_read_raw(reader, manifest->revoked, size);
        manifest->revocations = size / ETS_KID_SIZE;
    }
}

static void read_header_size(ets_reader *reader, ets_fields *fields)
{
    const uint32_t size = ets_read_head(reader, ETS_CBOR_UINT);

    fields->image_header_size = size;
    ets_require(reader, ets_is_patch(fields) ? size >= ETS_HEADER_SIZE && size <= UINT16_MAX &&
                                                   size < fields->image_size
                                             : size == fields->shape.header);
}

/* The header's flag decides whether encryption info must be there. */
static void read_copy_parameters(ets_reader *reader, ets_package *package)
{
    ets_fields *fields = &package->fields;
    const uint32_t count = ets_read_head(reader, ETS_CBOR_MAP);
    uint32_t known = 2 + fields->encrypted;

    if (fields->encrypted) {
        ets_expect_int(reader, ENCRYPTION_INFO);
        ets_read_encryption_info(reader, package);
    }
    ETS_EXPECT_UINTS(reader, SOURCE_COMPONENT, SECONDARY);

    int32_t label = ets_read_int(reader);
    if (label == REVOKE) {
        read_revocations(reader, &package->manifest);
        known++;
        label = ets_read_int(reader);
    }
    ets_require(reader, label == PLAIN_PREFIX);
    read_header_size(reader, fields);

    if (ets_is_format_2(fields) && count >= known) {
        ets_read_later_parameters(reader, package, count - known);
    } else {
        ets_require(reader, count == known);
    }
}

/* Format 1's one payload. */
static void read_stored_image(ets_reader *reader, ets_fields *fields)
{
    ets_expect_int(reader, SET_PARAMETERS);
    ets_expect(reader, ETS_CBOR_MAP, 2);
    fields->payload.stored_size = ets_read_digest_and_size(reader, fields->payload.stored_digest);
    ets_require(reader, fields->payload.stored_size == fields->image_size);
    ETS_EXPECT_UINTS(reader, CHECK_IMAGE, REPORT_ALL);
}

static void read_install(ets_reader *reader, ets_package *package)
{
    const bool format_2 = ets_is_format_2(&package->fields);
    const uint32_t end = enter_sequence(reader, format_2 ? 6 : 7, SECONDARY);

    if (format_2) {
        ets_read_payloads(reader, package);
    } else {
        read_stored_image(reader, &package->fields);
    }
    ETS_EXPECT_UINTS(reader, SET_COMPONENT, PRIMARY, SET_PARAMETERS);
    read_copy_parameters(reader, package);
    ETS_EXPECT_UINTS(reader, COPY, REPORT_ALL, CHECK_IMAGE, REPORT_ALL);
    ets_leave(reader, end);
}

void ets_read_manifest(ets_reader *reader, ets_package *package)
{
    const uint32_t end = ets_enter(reader);

    ets_expect(reader, ETS_CBOR_MAP, 6);
    ETS_EXPECT_UINTS(reader, VERSION, 1, SEQUENCE_NUMBER);
    package->fields.sequence = ets_read_uint64(reader);
    ets_expect_int(reader, COMMON);
    read_common(reader, package);
    ets_expect_int(reader, VALIDATE);
    read_primary_command(reader, CHECK_IMAGE, REPORT_ALL);
    ets_expect_int(reader, INVOKE);
    read_primary_command(reader, RUN, REPORT_FAILURE);
    ets_expect_int(reader, INSTALL);
    read_install(reader, package);
    ets_leave(reader, end);
}
