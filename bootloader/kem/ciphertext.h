/* The public half of K-PKE.Decrypt: from the ciphertext's bytes to polynomials. */
#ifndef ETS_KEM_CIPHERTEXT_H
#define ETS_KEM_CIPHERTEXT_H

#include <stdint.h>

#include "kem/key.h"

/* Every coefficient is below q. */
typedef struct {
    /* -NTT(u) / 128: the sign in v - s u, and the inverse NTT's scale, cost nothing here. */
    uint16_t u[ETS_RANK][ETS_COEFFICIENTS];
    uint16_t v[ETS_COEFFICIENTS];
} ets_ciphertext;

void ets_ciphertext_expand(ets_ciphertext *out, const uint8_t bytes[ETS_PKE_CIPHERTEXT_SIZE]);

/* NTT(poly) times an ETS_FACTOR, from coefficients below 2 q to ones below q. It takes constant
 * time, since key generation uses it on secrets. */
void ets_scaled_ntt(uint16_t poly[ETS_COEFFICIENTS], uint32_t factor);

#endif
