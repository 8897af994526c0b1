/* The EtS KEM ("PQ Authenticated Encryption against Chosen-Ciphertext SCA", Figure 2): a signature
 * over the ciphertext takes the place of re-encryption.
 * Secure against outsiders only, since the signer can choose ciphertexts.
 *
 * This is the paper's bare form, unmasked, to stand beside the others. The bootloader derives the
 * same key, but its signature covers a manifest, and it refuses openly and so needs no z. */
#include <monocypher.h>

#include "hash.h"
#include "scheme.h"
#include "signature.h"

static void resize(lab_kem *kem)
{
    const lab_signature *signature = kem->scheme->variant.signature;
    kem->ciphertext_size += signature->size;
    kem->signer_public_size = signature->public_size;
    kem->signer_secret_size = signature->secret_size;
}

void lab_signer_keygen(const lab_kem *kem, uint8_t *signer_public, uint8_t *signer_secret,
                       const uint8_t seed[LAB_SEED_SIZE])
{
    lab_signature_keygen(kem->scheme->variant.signature, signer_public, signer_secret, seed);
}

bool lab_signer_check(const lab_kem *kem, const uint8_t *ciphertext, const uint8_t *signer_public)
{
    const lab_signature *signature = kem->scheme->variant.signature;
    const uint32_t size = kem->pke->ciphertext_size;
    return signature->verify(ciphertext + size, signature->size, ciphertext, size, signer_public) ==
           0;
}

/* The seed is the message, then the signature's randomness. */
static void encaps(const lab_kem *kem, uint8_t *ciphertext, uint8_t *shared,
                   const uint8_t *public_key, const uint8_t *seed, const uint8_t *signer_secret)
{
    const uint32_t size = kem->pke->ciphertext_size;
    uint8_t key[LAB_WORD];

    kem->pke->kem_encaps(ciphertext, key, public_key, seed);
    lab_bind(shared, key, ciphertext, size);
    lab_signature_sign(kem->scheme->variant.signature, ciphertext + size, ciphertext, size,
                       signer_secret, seed + LAB_WORD);
    crypto_wipe(key, sizeof key);
}

static void decaps(const lab_kem *kem, uint8_t *shared, const uint8_t *ciphertext,
                   const uint8_t *secret_key, const uint8_t *signer_public)
{
    const lab_pke *pke = kem->pke;
    /* The verdict follows from public data, so it may decide a branch. */
    if (!lab_signer_check(kem, ciphertext, signer_public)) {
        lab_bind(shared, lab_dk_z(pke, secret_key), ciphertext, pke->ciphertext_size);
        return;
    }

    uint8_t m[LAB_WORD];
    lab_g_output g;
    pke->decrypt(m, ciphertext, secret_key);
    lab_g(&g, m, lab_dk_hash(pke, secret_key));
    lab_bind(shared, g.key, ciphertext, pke->ciphertext_size);
    crypto_wipe(m, sizeof m);
    crypto_wipe(&g, sizeof g);
}

const lab_scheme lab_ets[5] = {
    {"ets-ml-dsa-44", resize, lab_ml_kem_keygen, encaps, decaps, {.signature = &lab_ml_dsa_44}},
    {"ets-ml-dsa-65", resize, lab_ml_kem_keygen, encaps, decaps, {.signature = &lab_ml_dsa_65}},
    {"ets-ml-dsa-87", resize, lab_ml_kem_keygen, encaps, decaps, {.signature = &lab_ml_dsa_87}},
    {"ets-falcon-512", resize, lab_ml_kem_keygen, encaps, decaps, {.signature = &lab_falcon_512}},
    {"ets-falcon-1024", resize, lab_ml_kem_keygen, encaps, decaps, {.signature = &lab_falcon_1024}},
};
