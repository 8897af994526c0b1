/* The hashes of concatenations that the transforms are made of. */
#ifndef LAB_HASH_H
#define LAB_HASH_H

#include <stddef.h>
#include <stdint.h>

/* SHA3-512(m || h), as its two halves: FIPS 203's G. Secret. */
typedef struct {
    uint8_t key[32];
    uint8_t coins[32];
} lab_g_output;

void lab_g(lab_g_output *out, const uint8_t m[32], const uint8_t h[32]);

/* SHAKE256(secret || data, 32): FIPS 203's J, and the KDF of the papers. */
void lab_kdf(uint8_t out[32], const uint8_t secret[32], const uint8_t *data, size_t size);

/* SHAKE256(secret || SHA3-256(c), 32), which ends round 3's transform and EtS. */
void lab_bind(uint8_t out[32], const uint8_t secret[32], const uint8_t *c, size_t size);

#endif
