/* COSE_Encrypt: one recipient in the manifest, or a fleet's root there and a record after it. */
#include "ets/config.h"
#include "package/grammar.h"

enum {
    TAG_COSE_ENCRYPT = 96,
    COSE_AES_256_CTR = -65532,
    COSE_KEM_CIPHERTEXT = -4,
    ALG_FORMAT_2 = -70300,
    ALG_FLEET = -70100,
    FLEET_DEPTH = -70101,
};

static uint32_t ciphertext_size(int32_t alg)
{
    switch (alg) {
    case ETS_ALG_ML_KEM_768:
        return 1088;
    case ETS_ALG_ML_KEM_1024:
        return 1568;
    case ETS_ALG_X_WING:
        return 1120;
    default:
        return 0;
    }
}

/* Reads [<<{1: alg, as far as both forms agree. Returns where the protected header ends. */
static uint32_t enter_recipient(ets_reader *reader, int32_t *alg)
{
    ets_expect(reader, ETS_CBOR_ARRAY, 3);
    const uint32_t end = ets_enter(reader);
    ets_expect(reader, ETS_CBOR_MAP, 2);
    ets_expect_int(reader, COSE_ALG);
    *alg = ets_read_int(reader);
    return end;
}

static void finish_recipient(ets_reader *reader, ets_package *package, uint32_t header_end)
{
    ets_recipient *recipient = &package->manifest.recipient;

    recipient->ciphertext_size = ciphertext_size(recipient->alg);
    ets_require(reader, recipient->ciphertext_size != 0);
    ets_expect_int(reader, COSE_KID);
    ets_read_bytes(reader, recipient->kid, ETS_KID_SIZE);
    ets_leave(reader, header_end);
    ets_expect(reader, ETS_CBOR_MAP, 1);
    ets_expect_int(reader, COSE_KEM_CIPHERTEXT);
    ets_read_bytes(reader, recipient->ciphertext, recipient->ciphertext_size);
    ets_read_bytes(reader, package->fields.wrapped_key, sizeof package->fields.wrapped_key);
}

static void finish_fleet(ets_reader *reader, ets_fleet_proof *fleet, uint32_t header_end)
{
    ets_expect_int(reader, FLEET_DEPTH);
    const uint32_t depth = ets_read_head(reader, ETS_CBOR_UINT);
    if (ets_require(reader, depth >= 1 && depth <= ETS_FLEET_DEPTH_MAX)) {
        fleet->depth = depth;
    }
    ets_leave(reader, header_end);
    ets_expect(reader, ETS_CBOR_MAP, 0);
    ets_read_bytes(reader, fleet->root, sizeof fleet->root);
}

static void read_cipher(ets_reader *reader, ets_fields *fields)
{
    const bool aes = !ets_is_format_2(fields);

    ets_expect(reader, ETS_CBOR_MAP, aes ? 2 : 1);
    ets_expect_int(reader, COSE_ALG);
    ets_expect_int(reader, aes ? COSE_AES_256_CTR : ALG_FORMAT_2);
    if (aes) {
        ets_expect_int(reader, COSE_IV);
        ets_read_bytes(reader, fields->iv, sizeof fields->iv);
    }
}

void ets_read_encryption_info(ets_reader *reader, ets_package *package)
{
    ets_manifest *manifest = &package->manifest;
    const uint32_t end = ets_enter(reader);

    ets_expect(reader, ETS_CBOR_TAG, TAG_COSE_ENCRYPT);
    ets_expect(reader, ETS_CBOR_ARRAY, 4);
    ets_expect(reader, ETS_CBOR_BYTES, 0);
    read_cipher(reader, &package->fields);
    ets_expect(reader, ETS_CBOR_NULL, 0);
    ets_expect(reader, ETS_CBOR_ARRAY, 1);

    const uint32_t header_end = enter_recipient(reader, &manifest->recipient.alg);
    if (manifest->recipient.alg == ALG_FLEET) {
        finish_fleet(reader, &manifest->fleet, header_end);
    } else {
        finish_recipient(reader, package, header_end);
    }
    ets_leave(reader, end);
}

void ets_read_fleet_record(ets_reader *reader, ets_package *package)
{
    static const uint8_t leaf_prefix = 0x00;
    ets_fleet_proof *fleet = &package->manifest.fleet;
    uint32_t big_endian_index = 0;
    ets_sha256 hash;

    const uint32_t end = ets_enter(reader);
    ets_read_raw(reader, &big_endian_index, sizeof big_endian_index);
    fleet->index = __builtin_bswap32(big_endian_index);
    ets_require(reader, fleet->index >> fleet->depth == 0);
    ets_read_raw(reader, fleet->siblings, fleet->depth * ETS_SHA256_SIZE);

    ets_sha256_init(&hash);
    ets_sha256_update(&hash, &leaf_prefix, 1);
    reader->part_hash = &hash;
    finish_recipient(reader, package, enter_recipient(reader, &package->manifest.recipient.alg));
    reader->part_hash = NULL;
    ets_sha256_final(&hash, fleet->leaf);
    ets_leave(reader, end);
}
