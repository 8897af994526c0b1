/* SHA-3 and SHAKE (FIPS 202), unmasked. */
#ifndef ETS_CRYPTO_KECCAK_H
#define ETS_CRYPTO_KECCAK_H

#include <stddef.h>
#include <stdint.h>

#define ETS_SHAKE128_RATE 168U
#define ETS_SHAKE256_RATE 136U

typedef struct {
    uint64_t state[25]; /* in the form that the linked permutation keeps: see keccak_f1600.h */
    uint32_t rate;      /* bytes */
    uint32_t position;
} ets_keccak;

void ets_shake128_init(ets_keccak *sponge);
void ets_shake256_init(ets_keccak *sponge);
void ets_keccak_absorb(ets_keccak *sponge, const void *data, size_t size);
/* Ends absorbing. */
void ets_shake_finish(ets_keccak *sponge);
void ets_keccak_squeeze(ets_keccak *sponge, void *out, size_t size);

void ets_sha3_256(uint8_t digest[32], const void *data, size_t size);
void ets_sha3_512(uint8_t digest[64], const void *data, size_t size);

#endif
