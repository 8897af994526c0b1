/* Lanes into and out of the interleaved, lagging state that keccak.py describes. */
#include <stddef.h>
#include <stdint.h>

#include "crypto/bytes.h"
#include "crypto/keccak_f1600.h"

#define ODD 25U /* from a lane's word of even bits to its word of odd bits */

typedef uint32_t __attribute__((may_alias)) word;

/* From keccak.py: how far left each word must be rotated to give its true value. */
extern const uint8_t ets_keccak_lags[50];

ETS_INLINE uint32_t rotate_right(uint32_t value, uint32_t count)
{
    return value >> (count & 31) | value << (-count & 31);
}

/* Think of a bit's address as six bits: which word, and five for its place there. This swaps the
 * first with place bit k. Doing so for k = 0 to 4 turns even and odd bits into low and high halves;
 * for k = 4 to 0, the reverse. */
ETS_INLINE void exchange(uint32_t *first, uint32_t *second, unsigned k)
{
    const unsigned distance = 1U << k;
    const uint32_t mask = UINT32_MAX / ((1U << distance) + 1); /* 0x55555555, 0x33333333, ... */
    const uint32_t difference = (*first >> distance ^ *second) & mask;
    *first ^= difference << distance;
    *second ^= difference;
}

void ets_keccak_xor_lanes(uint64_t state[25], size_t first, const uint8_t *in, size_t count)
{
    word *words = (word *)state;
    for (size_t i = first; i < first + count; i++, in += ETS_KECCAK_LANE_SIZE) {
        uint32_t a = ets_load_le32(in);
        uint32_t b = ets_load_le32(in + 4);
#pragma GCC unroll 5
        for (unsigned k = 0; k < 5; k++) {
            exchange(&a, &b, 4 - k);
        }
        words[i] ^= rotate_right(a, ets_keccak_lags[i]);
        words[i + ODD] ^= rotate_right(b, ets_keccak_lags[i + ODD]);
    }
}

void ets_keccak_read_lanes(const uint64_t state[25], size_t first, uint8_t *out, size_t count)
{
    const word *words = (const word *)state;
    for (size_t i = first; i < first + count; i++, out += ETS_KECCAK_LANE_SIZE) {
        uint32_t a = rotate_right(words[i], 32U - ets_keccak_lags[i]);
        uint32_t b = rotate_right(words[i + ODD], 32U - ets_keccak_lags[i + ODD]);
#pragma GCC unroll 5
        for (unsigned k = 0; k < 5; k++) {
            exchange(&a, &b, k);
        }
        ets_store_le32(out, a);
        ets_store_le32(out + 4, b);
    }
}
