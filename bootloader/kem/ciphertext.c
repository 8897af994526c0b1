#include "kem/ciphertext.h"

#include <stddef.h>

#include "kem/field.h"

#define MINUS_1_OVER_128 26U /* 26 * 128 = q - 1 */

/* Decompress(ByteDecode(bytes)): FIPS 203, algorithm 6 and equation 4.8. */
static void decompress(uint16_t *poly, const uint8_t *bytes, unsigned bits)
{
    uint32_t buffer = 0;
    unsigned held = 0;
    for (size_t i = 0; i < ETS_COEFFICIENTS; i++) {
        for (; held < bits; held += 8) {
            buffer |= (uint32_t)*bytes++ << held;
        }
        poly[i] = (uint16_t)(((buffer & ((1U << bits) - 1)) * ETS_Q + (1U << (bits - 1))) >> bits);
        buffer >>= bits;
        held -= bits;
    }
}

/* FIPS 203, algorithm 9. Each layer adds at most q, so the results are below 8 q. */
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

void ets_ciphertext_expand(ets_ciphertext *out, const uint8_t bytes[ETS_PKE_CIPHERTEXT_SIZE])
{
    for (size_t row = 0; row < ETS_RANK; row++, bytes += ETS_U_POLY_SIZE) {
        uint16_t *const poly = out->u[row];
        decompress(poly, bytes, ETS_U_BITS);
        ntt(poly);
        for (size_t i = 0; i < ETS_COEFFICIENTS; i++) {
            poly[i] = (uint16_t)ets_times(poly[i], ETS_FACTOR(MINUS_1_OVER_128));
        }
    }
    decompress(out->v, bytes, ETS_V_BITS);
}
