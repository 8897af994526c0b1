/* Keccak-f[1600] on 64-bit lanes, as in FIPS 202, section 3.2. Lane (x, y) is state[x + 5y]. */
#include "crypto/keccak_f1600.h"

#include <stddef.h>
#include <stdint.h>

#include "crypto/bytes.h"
#include "crypto/secure.h"

/* Unrolled, every index and rotation below is a constant. None depends on the data either way. */
#ifdef ETS_OPTIMIZE_SIZE
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 5")
#endif

static const uint8_t rho[25] = {0,  1,  62, 28, 27, 36, 44, 6,  55, 20, 3,  10, 43,
                                25, 39, 41, 45, 15, 21, 8,  18, 2,  61, 56, 14};

/* Bit j here is bit 2^j - 1 of a round's constant, whose other bits are 0. */
static const uint8_t iota[24] = {0x01, 0x1a, 0x5e, 0x70, 0x1f, 0x21, 0x79, 0x55,
                                 0x0e, 0x0c, 0x35, 0x26, 0x3f, 0x4f, 0x5d, 0x53,
                                 0x52, 0x48, 0x16, 0x66, 0x79, 0x58, 0x21, 0x74};

ETS_INLINE uint64_t round_constant(uint32_t bits)
{
    const uint32_t low =
        (bits & 3) | (bits & 4) << 1 | (bits & 8) << 4 | (bits & 16) << 11 | (bits & 32) << 26;

    return low | (uint64_t)(bits >> 6) << 63;
}

ETS_INLINE uint64_t rotate_left(uint64_t lane, unsigned count)
{
    return lane << count | lane >> (-count & 63);
}

void ets_keccak_permute(uint64_t state[25], uint32_t rounds)
{
    uint64_t parity[5];
    uint64_t moved[25];
    for (size_t round = ETS_KECCAK_ROUNDS - rounds; round < ETS_KECCAK_ROUNDS; round++) {
        UNROLLED
        for (size_t x = 0; x < 5; x++) {
            parity[x] = state[x] ^ state[x + 5] ^ state[x + 10] ^ state[x + 15] ^ state[x + 20];
        }
        UNROLLED
        for (size_t x = 0; x < 5; x++) {
            const uint64_t theta = parity[(x + 4) % 5] ^ rotate_left(parity[(x + 1) % 5], 1);
            UNROLLED
            for (size_t y = 0; y < 5; y++) {
                const size_t pi = y + 5 * ((2 * x + 3 * y) % 5);
                moved[pi] = rotate_left(state[x + 5 * y] ^ theta, rho[x + 5 * y]);
            }
        }
        for (size_t y = 0; y < 5; y++) {
            const uint64_t *row = &moved[5 * y];
            UNROLLED
            for (size_t x = 0; x < 5; x++) {
                state[x + 5 * y] = row[x] ^ (~row[(x + 1) % 5] & row[(x + 2) % 5]);
            }
        }
        state[0] ^= round_constant(iota[round]);
    }
    ets_wipe(parity, sizeof parity);
    ets_wipe(moved, sizeof moved);
}

void ets_keccak_xor_lanes(uint64_t state[25], size_t first, const uint8_t *in, size_t count)
{
    for (size_t i = first; i < first + count; i++, in += ETS_KECCAK_LANE_SIZE) {
        state[i] ^= ets_load_le32(in) | (uint64_t)ets_load_le32(in + 4) << 32;
    }
}

void ets_keccak_read_lanes(const uint64_t state[25], size_t first, uint8_t *out, size_t count)
{
    for (size_t i = first; i < first + count; i++, out += ETS_KECCAK_LANE_SIZE) {
        const uint64_t lane = state[i];
        ets_store_le32(out, (uint32_t)lane);
        ets_store_le32(out + 4, (uint32_t)(lane >> 32));
    }
}
