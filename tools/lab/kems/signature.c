#include "signature.h"

#include <stdlib.h>

#include <crypto_sign/falcon-padded-1024/clean/api.h>
#include <crypto_sign/falcon-padded-512/clean/api.h>
#include <crypto_sign/ml-dsa-44/clean/api.h>
#include <crypto_sign/ml-dsa-65/clean/api.h>
#include <crypto_sign/ml-dsa-87/clean/api.h>
#include <fips202.h>
#include <randombytes.h>

#define ALGORITHM(P)                                                                      \
    {                                                                                     \
        .public_size = P##CRYPTO_PUBLICKEYBYTES, .secret_size = P##CRYPTO_SECRETKEYBYTES, \
        .size = P##CRYPTO_BYTES, .keygen = P##crypto_sign_keypair,                        \
        .sign = P##crypto_sign_signature, .verify = P##crypto_sign_verify,                \
    }

const lab_signature lab_ml_dsa_44 = ALGORITHM(PQCLEAN_MLDSA44_CLEAN_);
const lab_signature lab_ml_dsa_65 = ALGORITHM(PQCLEAN_MLDSA65_CLEAN_);
const lab_signature lab_ml_dsa_87 = ALGORITHM(PQCLEAN_MLDSA87_CLEAN_);
const lab_signature lab_falcon_512 = ALGORITHM(PQCLEAN_FALCONPADDED512_CLEAN_);
const lab_signature lab_falcon_1024 = ALGORITHM(PQCLEAN_FALCONPADDED1024_CLEAN_);

/* SHAKE256(seed), for the length of one operation. */
static shake256incctx stream;

static void open_stream(const uint8_t seed[32])
{
    shake256_inc_init(&stream);
    shake256_inc_absorb(&stream, seed, 32);
    shake256_inc_finalize(&stream);
}

/* An operation fails only on a malformed secret key, which is the caller's bug. */
static void close_stream(int result)
{
    shake256_inc_ctx_release(&stream);
    if (result != 0) {
        exit(EXIT_FAILURE);
    }
}

int randombytes(uint8_t *output, size_t n)
{
    shake256_inc_squeeze(output, n, &stream);
    return 0;
}

void lab_signature_keygen(const lab_signature *algorithm, uint8_t *public_key, uint8_t *secret_key,
                          const uint8_t seed[32])
{
    open_stream(seed);
    close_stream(algorithm->keygen(public_key, secret_key));
}

void lab_signature_sign(const lab_signature *algorithm, uint8_t *signature, const uint8_t *message,
                        size_t size, const uint8_t *secret_key, const uint8_t seed[32])
{
    size_t written = 0;
    open_stream(seed);
    close_stream(algorithm->sign(signature, &written, message, size, secret_key));
}
