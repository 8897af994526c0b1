#include "pke.h"

#include <crypto_kem/ml-kem-1024/clean/api.h>
#include <crypto_kem/ml-kem-512/clean/api.h>
#include <crypto_kem/ml-kem-768/clean/api.h>

/* PQClean's inner headers use the same macro and type names at each size, so one file cannot
 * include all three. These are the functions that api.h leaves out. */
#define DECLARE(P)                                                                        \
    void P##indcpa_keypair_derand(uint8_t *, uint8_t *, const uint8_t *);                 \
    void P##indcpa_enc(uint8_t *, const uint8_t *, const uint8_t *, const uint8_t *);     \
    void P##indcpa_dec(uint8_t *, const uint8_t *, const uint8_t *);                      \
    int P##crypto_kem_keypair_derand(uint8_t *, uint8_t *, const uint8_t *);              \
    int P##crypto_kem_enc_derand(uint8_t *, uint8_t *, const uint8_t *, const uint8_t *); \
    int P##verify(const uint8_t *, const uint8_t *, size_t);                              \
    void P##cmov(uint8_t *, const uint8_t *, size_t, uint8_t)

DECLARE(PQCLEAN_MLKEM512_CLEAN_);
DECLARE(PQCLEAN_MLKEM768_CLEAN_);
DECLARE(PQCLEAN_MLKEM1024_CLEAN_);

#define PKE(LEVEL, P)                                                                       \
    {                                                                                       \
        .level = (LEVEL), .public_size = P##CRYPTO_PUBLICKEYBYTES,                          \
        .secret_size = P##CRYPTO_PUBLICKEYBYTES - LAB_WORD,                                 \
        .ciphertext_size = P##CRYPTO_CIPHERTEXTBYTES, .keygen = P##indcpa_keypair_derand,   \
        .encrypt = P##indcpa_enc, .decrypt = P##indcpa_dec,                                 \
        .kem_keygen = P##crypto_kem_keypair_derand, .kem_encaps = P##crypto_kem_enc_derand, \
        .kem_decaps = P##crypto_kem_dec, .differ = P##verify, .copy_if = P##cmov,           \
    }

static const lab_pke sizes[] = {
    PKE(512, PQCLEAN_MLKEM512_CLEAN_),
    PKE(768, PQCLEAN_MLKEM768_CLEAN_),
    PKE(1024, PQCLEAN_MLKEM1024_CLEAN_),
};

const lab_pke *lab_pke_at(uint32_t level)
{
    for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
        if (sizes[i].level == level) {
            return &sizes[i];
        }
    }
    return NULL;
}
