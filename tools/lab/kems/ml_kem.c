/* ML-KEM (FIPS 203), exactly as PQClean has it: the baseline. */
#include "scheme.h"

void lab_ml_kem_keygen(const lab_kem *kem, uint8_t *public_key, uint8_t *secret_key,
                       const uint8_t *seed)
{
    kem->pke->kem_keygen(public_key, secret_key, seed);
}

static void encaps(const lab_kem *kem, uint8_t *ciphertext, uint8_t *shared,
                   const uint8_t *public_key, const uint8_t *seed, const uint8_t *signer_secret)
{
    (void)signer_secret;
    kem->pke->kem_encaps(ciphertext, shared, public_key, seed);
}

static void decaps(const lab_kem *kem, uint8_t *shared, const uint8_t *ciphertext,
                   const uint8_t *secret_key, const uint8_t *signer_public)
{
    (void)signer_public;
    kem->pke->kem_decaps(shared, ciphertext, secret_key);
}

const lab_scheme lab_ml_kem = {"ml-kem", NULL, lab_ml_kem_keygen, encaps, decaps, {0}};
