/* From the gate's token to K. */
#include "kem/kem.h"

#include "crypto/keccak.h"
#include "crypto/secure.h"
#include "ets/port.h"
#include "kem/keygen.h"
#include "kem/scheme.h"

#define HASH_SIZE 32U

/* ETS_OK only if each of the gate's verifications has vouched for the ciphertext with this hash. */
static __attribute__((noinline)) ets_status check_token(const ets_token *token, const uint8_t *hash)
{
    uint32_t difference = 0;
    for (size_t pass = 0; pass < ETS_VERIFICATIONS; pass++) {
        /* Through ets_opaque, so that the compiler cannot reuse one call's result for the next. */
        difference |= ets_opaque(token->pass[pass].seal) ^ ETS_SEAL_DECAPSULATE;
        difference |= ets_equal(token->pass[pass].ciphertext_hash, hash, HASH_SIZE) ? 0U : 1U;
    }
    return ets_recheck(difference, 0);
}

static ets_status check_header(const ets_key *key)
{
    if (key->magic == ETS_KEY_MAGIC && key->version > ETS_KEY_VERSION) {
        return ETS_ERR_KEY_TOO_NEW;
    }
    const bool fits_build = key->magic == ETS_KEY_MAGIC && key->version == ETS_KEY_VERSION &&
                            key->kem == ETS_KEM && key->shares == ETS_SHARES;
    return fits_build ? ETS_OK : ETS_ERR_KEY;
}

/* The only function that learns the key's address from the port. It checks the token a second time,
 * and is not inlined, so that no jump within its caller can land behind that check. */
static __attribute__((noinline)) ets_status use_key(ets_masked_bytes *out, const ets_token *token,
                                                    const uint8_t *ciphertext, const uint8_t *hash,
                                                    ets_masks *masks)
{
    ets_own_key own;
    if (ETS_KEY_ON_DEVICE) {
        ETS_TRY(ets_own_key_find(&own));
    }
    const size_t start = ETS_KEY_ON_DEVICE ? own.cell * (size_t)ETS_KEY_CELL_SIZE : 0;

    ETS_TRY(check_token(token, hash));
    const uint8_t *area = ets_port_key();
    /* Zero for a good token. A faulty return that lands here has none, and so misses the key. */
    const uint32_t miss = token->pass[0].seal ^ ETS_SEAL_DECAPSULATE;
    const ets_key *key = (const void *)(area + start + miss);
    const ets_status status = check_header(key);
    ets_port_hide_key();
    ETS_TRY(status);

    ets_scheme_decapsulate(out, key, ciphertext, masks);
    return ETS_OK;
}

ets_status ets_kem_decapsulate_masked(ets_masked_bytes *out, ets_hash_function function,
                                      const ets_token *token, const uint8_t *ciphertext,
                                      size_t size, ets_masks *masks)
{
    /* Cleared first: if a fault skipped the hashing, the stack might still hold the hash that the
     * gate computed, which would match the token. */
    uint8_t hash[HASH_SIZE] = {0};

    if (size != ets_scheme_ciphertext_size) {
        return ETS_ERR_FAULT;
    }
    ets_sha3_256(hash, ciphertext, size);
    ETS_TRY(check_token(token, hash));
    ETS_TRY(ets_masks_seed(masks));

    const ets_status status = use_key(out, token, ciphertext, hash, masks);
    ets_port_hide_key(); /* again, in case a fault skipped the last reader's call */
    ETS_TRY(status);
    ets_masked_hash(out, function, hash, HASH_SIZE, masks);
    return ETS_OK;
}

/* Compiled apart, so that two calls share no register. */
static ETS_NO_IPA void unmask_half(uint8_t *out, ets_masked_bytes *secret, size_t half)
{
    ets_unmask(out, ets_shares_of(secret, half * ETS_SECRET_LANES));
}

/* A wrong K fails to unwrap the content key, but nothing would notice a backup secret that a fault
 * had spoiled. So that is unmasked twice, and the two are compared once nothing more is written. */
ets_status ets_kem_decapsulate(ets_kem_secrets *out, const ets_token *token,
                               const uint8_t *ciphertext, size_t size)
{
    uint8_t again[sizeof out->backup_secret] = {0};
    ets_masked_bytes secret;
    ets_masks masks;

    ets_wipe(out, sizeof *out);
    const ets_status status =
        ets_kem_decapsulate_masked(&secret, ETS_SHAKE256, token, ciphertext, size, &masks);
    if (status == ETS_OK) {
        unmask_half(out->backup_secret, &secret, 1);
        unmask_half(again, &secret, 1);
        unmask_half(out->k, &secret, 0); /* last: if a fault has moved a pointer, K is wrong too */
    }
    ets_wipe(&secret, sizeof secret);
    ets_wipe(&masks, sizeof masks);
    const bool agree = ets_equal(out->backup_secret, again, sizeof again);

    ets_wipe(again, sizeof again);
    ETS_TRY(status);
    return ets_recheck(agree, true);
}
