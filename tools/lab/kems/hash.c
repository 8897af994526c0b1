#include "hash.h"

#include <string.h>

#include <fips202.h>
#include <monocypher.h>

void lab_g(lab_g_output *out, const uint8_t m[32], const uint8_t h[32])
{
    uint8_t input[64];
    memcpy(input, m, 32);
    memcpy(input + 32, h, 32);
    sha3_512((uint8_t *)out, input, sizeof input);
    crypto_wipe(input, sizeof input);
}

void lab_kdf(uint8_t out[32], const uint8_t secret[32], const uint8_t *data, size_t size)
{
    shake256incctx sponge;
    shake256_inc_init(&sponge);
    shake256_inc_absorb(&sponge, secret, 32);
    shake256_inc_absorb(&sponge, data, size);
    shake256_inc_finalize(&sponge);
    shake256_inc_squeeze(out, 32, &sponge);
    shake256_inc_ctx_release(&sponge);
}

void lab_bind(uint8_t out[32], const uint8_t secret[32], const uint8_t *c, size_t size)
{
    uint8_t digest[32];
    sha3_256(digest, c, size);
    lab_kdf(out, secret, digest, sizeof digest);
}
