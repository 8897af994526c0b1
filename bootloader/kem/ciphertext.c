#include "kem/ciphertext.h"

#include <stddef.h>

#include "kem/field.h"

#define MINUS_1_OVER_128 26U /* 26 * 128 = q - 1 */

/* Decompress(ByteDecode(bytes)): FIPS 203, algorithm 6 and equation 4.8. Eight coefficients fill a
 * whole number of bytes, so that, unrolled for a known `bits`, every shift is a constant. */
static inline __attribute__((always_inline)) void decompress(uint16_t *poly, const uint8_t *bytes,
                                                             unsigned bits)
{
    for (const uint16_t *end = &poly[ETS_COEFFICIENTS]; poly != end; poly += 8, bytes += bits) {
#pragma GCC unroll 8
        for (unsigned i = 0; i < 8; i++) {
            const uint8_t *first = &bytes[i * bits / 8];
            const unsigned shift = i * bits % 8;
            uint32_t field = first[0];
            field |= shift + bits > 8 ? (uint32_t)first[1] << 8 : 0;
            field |= shift + bits > 16 ? (uint32_t)first[2] << 16 : 0;
            field = field >> shift & ((1U << bits) - 1);
            poly[i] = (uint16_t)((field * ETS_Q + (1U << (bits - 1))) >> bits);
        }
    }
}

/* FIPS 203, algorithm 9. Each layer adds at most q, so the results are below 9 q. */
static void ntt(uint16_t *poly)
{
    const uint32_t *zeta = &ets_zetas[1];
    for (size_t span = ETS_PAIRS; span >= 2; span /= 2) {
        for (uint16_t *low = poly; low != &poly[ETS_COEFFICIENTS]; low += span, zeta++) {
            for (const uint16_t *end = &low[span]; low != end; low++) {
                const uint32_t product = ets_times(low[span], *zeta);
                low[span] = (uint16_t)(*low + ETS_Q - product);
                *low = (uint16_t)(*low + product);
            }
        }
    }
}

__attribute__((noinline)) void ets_scaled_ntt(uint16_t poly[ETS_COEFFICIENTS], uint32_t factor)
{
    ntt(poly);
    for (size_t i = 0; i < ETS_COEFFICIENTS; i++) {
        poly[i] = (uint16_t)ets_times(poly[i], factor);
    }
}

void ets_ciphertext_expand(ets_ciphertext *out, const uint8_t bytes[ETS_PKE_CIPHERTEXT_SIZE])
{
    for (size_t row = 0; row < ETS_RANK; row++, bytes += ETS_U_POLY_SIZE) {
        uint16_t *const poly = out->u[row];
        decompress(poly, bytes, ETS_U_BITS);
        ets_scaled_ntt(poly, ETS_FACTOR(MINUS_1_OVER_128));
    }
    decompress(out->v, bytes, ETS_V_BITS);
}
