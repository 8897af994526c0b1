/* The permutation under keccak.c. An implementation keeps the state in whatever form suits it, as
 * long as the zero state is all zeros, so lanes go in and out through these functions alone. */
#ifndef ETS_CRYPTO_KECCAK_F1600_H
#define ETS_CRYPTO_KECCAK_F1600_H

#include <stddef.h>
#include <stdint.h>

#define ETS_KECCAK_LANE_SIZE 8U

#define ETS_KECCAK_ROUNDS 24U
#define ETS_TURBO_ROUNDS 12U /* RFC 9861 */

/* Keccak-p[1600]: the last `rounds` of the 24, an even number. */
void ets_keccak_permute(uint64_t state[25], uint32_t rounds);

/* Both work on `count` lanes from lane `first` on, as little-endian bytes of any alignment. */
void ets_keccak_xor_lanes(uint64_t state[25], size_t first, const uint8_t *in, size_t count);
void ets_keccak_read_lanes(const uint64_t state[25], size_t first, uint8_t *out, size_t count);

#endif
