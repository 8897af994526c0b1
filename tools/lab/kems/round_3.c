/* The transform of round-3 Kyber, on FIPS 203's K-PKE. Beyond ML-KEM it hashes the message and
 * the ciphertext. It is here because the prefix-hashing paper measures its savings against it. */
#include <fips202.h>
#include <monocypher.h>

#include "hash.h"
#include "scheme.h"

static void encaps(const lab_kem *kem, uint8_t *ciphertext, uint8_t *shared,
                   const uint8_t *public_key, const uint8_t *seed, const uint8_t *signer_secret)
{
    (void)signer_secret;
    uint8_t m[LAB_WORD];
    uint8_t key[LAB_WORD];
    sha3_256(m, seed, LAB_WORD);
    kem->pke->kem_encaps(ciphertext, key, public_key, m);
    lab_bind(shared, key, ciphertext, kem->ciphertext_size);
    crypto_wipe(m, sizeof m);
    crypto_wipe(key, sizeof key);
}

static void decaps(const lab_kem *kem, uint8_t *shared, const uint8_t *ciphertext,
                   const uint8_t *secret_key, const uint8_t *signer_public)
{
    (void)signer_public;
    const lab_pke *pke = kem->pke;
    uint8_t m[LAB_WORD];
    uint8_t again[LAB_PKE_MAX_CIPHERTEXT];
    lab_g_output g;

    pke->decrypt(m, ciphertext, secret_key);
    lab_g(&g, m, lab_dk_hash(pke, secret_key));
    pke->encrypt(again, m, lab_dk_ek(pke, secret_key), g.coins);
    const int rejected = pke->differ(ciphertext, again, pke->ciphertext_size);
    pke->copy_if(g.key, lab_dk_z(pke, secret_key), LAB_WORD, (uint8_t)rejected);
    lab_bind(shared, g.key, ciphertext, pke->ciphertext_size);

    crypto_wipe(m, sizeof m);
    crypto_wipe(&g, sizeof g);
}

const lab_scheme lab_round_3 = {"round-3", NULL, lab_ml_kem_keygen, encaps, decaps, {0}};
