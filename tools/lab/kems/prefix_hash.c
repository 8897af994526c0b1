/* The Fujisaki-Okamoto transform with prefix hashing (Duman, Hoevelmanns, Kiltz, Lyubashevsky and
 * Seiler, CCS 2021, Figure 4), with SHAKE256 as F.
 *
 * NOT FIPS 203, so not a device key type: no ML-KEM implementation can encapsulate to it. It also
 * keeps the re-encryption, which is what makes masking dear. The early variant gives the same
 * bytes, but its timing shows whether a ciphertext was rejected.
 *
 * The secret key is K-PKE's secret || ek || s. */
#include <string.h>

#include <fips202.h>
#include <monocypher.h>

#include "hash.h"
#include "scheme.h"

/* ID(ek): 22 coefficients of t, which hold over 256 bits of entropy even if keys share a matrix. */
#define ID_SIZE 33U

/* F(ID(ek), secret || c). The accepting key has no c. */
static void hash_f(uint8_t *out, size_t out_size, const uint8_t *ek, const uint8_t secret[LAB_WORD],
                   const uint8_t *c, size_t c_size)
{
    shake256incctx sponge;
    shake256_inc_init(&sponge);
    shake256_inc_absorb(&sponge, ek, ID_SIZE);
    shake256_inc_absorb(&sponge, secret, LAB_WORD);
    shake256_inc_absorb(&sponge, c, c_size);
    shake256_inc_finalize(&sponge);
    shake256_inc_squeeze(out, out_size, &sponge);
    shake256_inc_ctx_release(&sponge);
}

static void resize(lab_kem *kem)
{
    kem->secret_size -= LAB_WORD; /* no H(ek) */
}

static void keygen(const lab_kem *kem, uint8_t *public_key, uint8_t *secret_key,
                   const uint8_t *seed)
{
    const lab_pke *pke = kem->pke;
    pke->keygen(public_key, secret_key, seed);
    memcpy(secret_key + pke->secret_size, public_key, pke->public_size);
    memcpy(secret_key + pke->secret_size + pke->public_size, seed + LAB_WORD, LAB_WORD);
}

/* The seed's first half is the message. */
static void encaps(const lab_kem *kem, uint8_t *ciphertext, uint8_t *shared,
                   const uint8_t *public_key, const uint8_t *seed, const uint8_t *signer_secret)
{
    (void)signer_secret;
    lab_g_output f;
    hash_f((uint8_t *)&f, sizeof f, public_key, seed, NULL, 0);
    kem->pke->encrypt(ciphertext, seed, public_key, f.coins);
    memcpy(shared, f.key, LAB_SHARED_SIZE);
    crypto_wipe(&f, sizeof f);
}

static void decaps(const lab_kem *kem, uint8_t *shared, const uint8_t *ciphertext,
                   const uint8_t *secret_key, const uint8_t *signer_public)
{
    (void)signer_public;
    const lab_pke *pke = kem->pke;
    const uint8_t *ek = secret_key + pke->secret_size;
    const uint8_t *s = ek + pke->public_size;
    uint8_t m[LAB_WORD];
    uint8_t again[LAB_PKE_MAX_CIPHERTEXT];
    uint8_t rejection[LAB_SHARED_SIZE];

    pke->decrypt(m, ciphertext, secret_key);
    encaps(kem, again, shared, ek, m, NULL);
    const int rejected = pke->differ(ciphertext, again, pke->ciphertext_size);
    if (!kem->scheme->variant.rejects_early || rejected) {
        hash_f(rejection, sizeof rejection, ek, s, ciphertext, pke->ciphertext_size);
        pke->copy_if(shared, rejection, sizeof rejection, (uint8_t)rejected);
    }

    crypto_wipe(m, sizeof m);
    crypto_wipe(rejection, sizeof rejection);
}

const lab_scheme lab_prefix_hash[2] = {
    {"prefix-hash", resize, keygen, encaps, decaps, {.rejects_early = false}},
    {"prefix-hash-early", resize, keygen, encaps, decaps, {.rejects_early = true}},
};
