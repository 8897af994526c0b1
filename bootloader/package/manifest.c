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

enum { /* commands, and their reporting policies */
    CHECK_VENDOR = 1,
    CHECK_CLASS = 2,
    CHECK_IMAGE = 3,
    SET_COMPONENT = 12,
    SET_PARAMETERS = 20,
    COPY = 22,
    RUN = 23,
    REPORT_FAILURE = 2,
    REPORT_ALL = 15,
};

enum { /* parameters */
    VENDOR_ID = 1,
    CLASS_ID = 2,
    IMAGE_DIGEST = 3,
    IMAGE_SIZE = 14,
    ENCRYPTION_INFO = 19,
    SOURCE_COMPONENT = 22,
    REVOKE = -300,
    PLAIN_PREFIX = -301,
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

static void read_digest_and_size(ets_reader *reader, uint8_t digest[ETS_SHA256_SIZE],
                                 const ets_shape *shape)
{
    ets_expect_int(reader, IMAGE_DIGEST);
    ets_read_digest(reader, digest);
    ets_expect_int(reader, IMAGE_SIZE);
    ets_expect(reader, ETS_CBOR_UINT, ets_body_end(shape));
}

/* [[h'00', h'00'], [h'00', h'01']]: image 0's two slots. */
static void read_components(ets_reader *reader)
{
    ets_expect(reader, ETS_CBOR_ARRAY, 2);
    for (unsigned expected = PRIMARY; expected <= SECONDARY; expected++) {
        uint8_t image = 0;
        uint8_t slot = 0;

        ets_expect(reader, ETS_CBOR_ARRAY, 2);
        ets_read_bytes(reader, &image, 1);
        ets_read_bytes(reader, &slot, 1);
        ets_require(reader, image == 0 && slot == expected);
    }
}

static void read_shared_sequence(ets_reader *reader, ets_package *package)
{
    ets_manifest *manifest = &package->manifest;
    const uint32_t end = enter_sequence(reader, 4, PRIMARY);

    ets_expect_int(reader, SET_PARAMETERS);
    ets_expect(reader, ETS_CBOR_MAP, 4);
    ets_expect_int(reader, VENDOR_ID);
    ets_read_bytes(reader, manifest->vendor_id, sizeof manifest->vendor_id);
    ets_expect_int(reader, CLASS_ID);
    ets_read_bytes(reader, manifest->class_id, sizeof manifest->class_id);
    read_digest_and_size(reader, package->fields.image_digest, &package->fields.shape);
    ETS_EXPECT_UINTS(reader, CHECK_VENDOR, REPORT_ALL, CHECK_CLASS, REPORT_ALL);
    ets_leave(reader, end);
}

static void read_common(ets_reader *reader, ets_package *package)
{
    const uint32_t end = ets_enter(reader);

    ets_expect(reader, ETS_CBOR_MAP, 2);
    ets_expect_int(reader, COMPONENTS);
    read_components(reader);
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

/* The header's flag decides whether encryption info must be there. */
static void read_copy_parameters(ets_reader *reader, ets_package *package)
{
    const uint32_t required = package->fields.encrypted ? 3 : 2;
    const uint32_t count = ets_read_head(reader, ETS_CBOR_MAP);

    ets_require(reader, count == required || count == required + 1);
    if (package->fields.encrypted) {
        ets_expect_int(reader, ENCRYPTION_INFO);
        ets_read_encryption_info(reader, package);
    }
    ETS_EXPECT_UINTS(reader, SOURCE_COMPONENT, SECONDARY);
    if (count > required) {
        ets_expect_int(reader, REVOKE);
        read_revocations(reader, &package->manifest);
    }
    ets_expect_int(reader, PLAIN_PREFIX);
    ets_expect(reader, ETS_CBOR_UINT, package->fields.shape.header);
}

static void read_install(ets_reader *reader, ets_package *package)
{
    const uint32_t end = enter_sequence(reader, 7, SECONDARY);

    ets_expect_int(reader, SET_PARAMETERS);
    ets_expect(reader, ETS_CBOR_MAP, 2);
    read_digest_and_size(reader, package->fields.stored_digest, &package->fields.shape);
    ETS_EXPECT_UINTS(reader, CHECK_IMAGE, REPORT_ALL, SET_COMPONENT, PRIMARY, SET_PARAMETERS);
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
