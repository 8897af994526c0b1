#include "payload/vault.h"

#include <string.h>

#include "crypto/bytes.h"
#include "kem/kem.h"
#include "masking/masked_key.h"

#define SEAL 0x3e95c1a6U
#define KEY_SIZE 32U
#define RECEIPT_SIZE 16U

/* Each use of TurboSHAKE256 has its own domain byte. */
#define DERIVE_K ETS_TURBO_SHAKE256(0x20, ETS_SECRET_LANES)
#define DERIVE_PAD_AND_RECEIPT_KEY ETS_TURBO_SHAKE256(0x21, 2 * ETS_SECRET_LANES)
#define DERIVE_TAG ETS_TURBO_SHAKE256(0x22, 1)
#define DERIVE_CHUNK_KEYS ETS_TURBO_SHAKE256(0x23, ETS_CHUNK_KEYS *ETS_SECRET_LANES)
#define DERIVE_OWN_KEY ETS_TURBO_SHAKE256(0x24, ETS_SECRET_LANES)
#define DERIVE_RECEIPTS ETS_TURBO_SHAKE256(0x25, 2 * ETS_SECRET_LANES)

static ets_shares at(ets_vault *vault, size_t place)
{
    return (ets_shares){&vault->lanes[place], ETS_VAULT_ROW};
}

static void derive(ets_shares out, ets_shares key, ets_hash_function function, const void *tail,
                   size_t size, ets_masks *masks)
{
    ets_port_feed_watchdog();
    ets_masked_refresh(key, masks);
    ets_masked_hash_to(out, key, function, tail, size, masks);
}

/* The same, with the masks that the vault keeps. */
static void derive_later(ets_vault *vault, ets_key_place out, ets_key_place key,
                         ets_hash_function function, const void *tail, size_t size)
{
    ets_masks masks;

    ets_masks_resume(&masks, &vault->masks);
    derive(at(vault, out), at(vault, key), function, tail, size, &masks);
    ets_wipe(&masks, sizeof masks);
}

/* With both images' digests in the key, even a repeated nonce puts no keystream over two texts. Not
 * inlined, so that two calls share no register. */
__attribute__((noinline)) static void derive_own_key(ets_vault *vault, ets_key_place out,
                                                     ets_masked_bytes *k, const ets_fields *fields,
                                                     const ets_journal *journal, ets_masks *masks)
{
    struct {
        uint8_t nonce[sizeof journal->nonce];
        uint8_t old_digest[ETS_SHA256_SIZE];
        uint8_t new_digest[ETS_SHA256_SIZE];
    } tail;

    memcpy(tail.nonce, journal->nonce, sizeof tail.nonce);
    memcpy(tail.old_digest, journal->old_digest, sizeof tail.old_digest);
    memcpy(tail.new_digest, fields->image_digest, sizeof tail.new_digest);
    derive(at(vault, out), ets_shares_of(k, 0), DERIVE_OWN_KEY, &tail, sizeof tail, masks);
}

static ets_status unwrap(ets_vault *vault, ets_shares k, const uint8_t *wrapped, ets_masks *masks)
{
    const ets_shares content = at(vault, ETS_KEY_CONTENT);
    const ets_shares tag = at(vault, ETS_KEYS_TO_CHECK);

    derive(content, k, DERIVE_PAD_AND_RECEIPT_KEY, NULL, 0, masks);
    ets_masked_xor(content, wrapped, masks);
    derive(tag, content, DERIVE_TAG, NULL, 0, masks);
    return ets_masked_equal(tag, &wrapped[KEY_SIZE], masks) ? ETS_OK : ETS_ERR_UNWRAP;
}

/* Nothing else would show that a fault had made the device's own key weak. So it is derived twice,
 * with the unwrap between the two, which fails unless K is right. */
static ets_status fill(ets_vault *vault, ets_masked_bytes *k, const ets_fields *fields,
                       const ets_journal *journal, ets_masks *masks)
{
    derive_own_key(vault, ETS_KEY_OWN, k, fields, journal, masks);
    ETS_TRY(unwrap(vault, ets_shares_of(k, 0), fields->wrapped_key, masks));
    derive_own_key(vault, ETS_KEY_OWN_AGAIN, k, fields, journal, masks);
    ets_masks_suspend(masks, &vault->masks);
    vault->seal = SEAL;
    return ETS_OK;
}

ets_status ets_vault_open(ets_vault *vault, const ets_verdict *verdict, const ets_package *package,
                          const ets_journal *journal)
{
    const ets_recipient *recipient = &package->manifest.recipient;
    ets_masked_bytes k;
    ets_masks masks;

    memset(vault, 0, sizeof *vault);
    ets_port_feed_watchdog();
    ets_status status = ets_kem_decapsulate_masked(
        &k, DERIVE_K, &verdict->token, recipient->ciphertext, recipient->ciphertext_size, &masks);
    if (status == ETS_OK) {
        status = fill(vault, &k, &verdict->findings.fields, journal, &masks);
        ets_wipe_shuffled(&k, sizeof k, ETS_DIGEST_LANES, &masks);
    }
    ets_wipe(&k, sizeof k);
    ets_wipe(&masks, sizeof masks);
    return status;
}

ets_status ets_vault_check(const ets_vault *vault)
{
    return ets_recheck(vault->seal, SEAL);
}

void ets_vault_derive(ets_vault *vault, ets_key_place out, ets_key_place key, uint8_t number,
                      uint32_t group)
{
    uint8_t tail[5] = {number};

    ets_store_le32(&tail[1], group);
    derive_later(vault, out, key, DERIVE_CHUNK_KEYS, tail, sizeof tail);
}

void ets_vault_chunk_key(uint8_t key[32], ets_vault *vault, ets_key_place keys, uint32_t index)
{
    ets_unmask(key, at(vault, keys + index % ETS_CHUNK_KEYS * ETS_SECRET_LANES));
}

void ets_vault_receipts(ets_note *note, ets_vault *vault, ets_action action,
                        const uint8_t manifest_digest[ETS_SHA256_SIZE])
{
    const bool reverted = action == ETS_ACTION_REVERTED;

    derive_later(vault, ETS_KEYS_TO_CHECK, ETS_KEY_RECEIPT, DERIVE_RECEIPTS, manifest_digest,
                 ETS_SHA256_SIZE);
    ets_vault_chunk_key(note->value, vault, ETS_KEYS_TO_CHECK, reverted);
    if (reverted) {
        memset(&note->value[RECEIPT_SIZE], 0, RECEIPT_SIZE);
    }
    note->number = action;
}
