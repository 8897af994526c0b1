/* X-Wing, as in the IETF draft, and the X-Wing paper's variant that also hashes ML-KEM's
 * ciphertext. Only level 768 is X-Wing: the other two put its combiner on another size.
 *
 * The secret key is kept expanded, as dk || X25519's secret || X25519's public key, so that
 * decapsulation does not repeat key generation. */
#include <string.h>

#include <fips202.h>
#include <monocypher.h>

#include "scheme.h"

#define CURVE_SIZE 32U

/* Secret. */
typedef struct {
    uint8_t ml_kem[LAB_SHARED_SIZE];
    uint8_t x25519[CURVE_SIZE];
} halves;

static void combine(const lab_kem *kem, uint8_t *shared, halves *secrets, const uint8_t *ciphertext,
                    const uint8_t *curve_public)
{
    static const uint8_t label[] = {'\\', '.', '/', '/', '^', '\\'};
    const uint32_t skipped = kem->scheme->variant.hashes_ciphertext ? 0 : kem->pke->ciphertext_size;

    sha3_256incctx sponge;
    sha3_256_inc_init(&sponge);
    sha3_256_inc_absorb(&sponge, (const uint8_t *)secrets, sizeof *secrets);
    sha3_256_inc_absorb(&sponge, ciphertext + skipped, kem->ciphertext_size - skipped);
    sha3_256_inc_absorb(&sponge, curve_public, CURVE_SIZE);
    sha3_256_inc_absorb(&sponge, label, sizeof label);
    sha3_256_inc_finalize(shared, &sponge);
    crypto_wipe(secrets, sizeof *secrets);
}

static void resize(lab_kem *kem)
{
    kem->public_size += CURVE_SIZE;
    kem->secret_size += 2U * CURVE_SIZE;
    kem->ciphertext_size += CURVE_SIZE;
}

/* The seed's first half is the draft's private key. */
static void keygen(const lab_kem *kem, uint8_t *public_key, uint8_t *secret_key,
                   const uint8_t *seed)
{
    uint8_t *curve_secret = secret_key + lab_dk_size(kem->pke);
    uint8_t *curve_public = public_key + kem->pke->public_size;
    uint8_t expanded[LAB_SEED_SIZE + CURVE_SIZE];

    shake256(expanded, sizeof expanded, seed, LAB_WORD);
    kem->pke->kem_keygen(public_key, secret_key, expanded);
    memcpy(curve_secret, expanded + LAB_SEED_SIZE, CURVE_SIZE);
    crypto_x25519_public_key(curve_public, curve_secret);
    memcpy(curve_secret + CURVE_SIZE, curve_public, CURVE_SIZE);
    crypto_wipe(expanded, sizeof expanded);
}

static void encaps(const lab_kem *kem, uint8_t *ciphertext, uint8_t *shared,
                   const uint8_t *public_key, const uint8_t *seed, const uint8_t *signer_secret)
{
    (void)signer_secret;
    const uint8_t *ephemeral = seed + LAB_WORD;
    const uint8_t *curve_public = public_key + kem->pke->public_size;
    halves secrets;

    kem->pke->kem_encaps(ciphertext, secrets.ml_kem, public_key, seed);
    crypto_x25519_public_key(ciphertext + kem->pke->ciphertext_size, ephemeral);
    crypto_x25519(secrets.x25519, ephemeral, curve_public);
    combine(kem, shared, &secrets, ciphertext, curve_public);
}

static void decaps(const lab_kem *kem, uint8_t *shared, const uint8_t *ciphertext,
                   const uint8_t *secret_key, const uint8_t *signer_public)
{
    (void)signer_public;
    const uint8_t *curve_secret = secret_key + lab_dk_size(kem->pke);
    halves secrets;

    kem->pke->kem_decaps(secrets.ml_kem, ciphertext, secret_key);
    crypto_x25519(secrets.x25519, curve_secret, ciphertext + kem->pke->ciphertext_size);
    combine(kem, shared, &secrets, ciphertext, curve_secret + CURVE_SIZE);
}

const lab_scheme lab_x_wing[2] = {
    {"x-wing", resize, keygen, encaps, decaps, {.hashes_ciphertext = false}},
    {"x-wing-hash-ct", resize, keygen, encaps, decaps, {.hashes_ciphertext = true}},
};
