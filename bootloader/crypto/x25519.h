/* X25519 (RFC 7748), for the classical half of X-Wing. */
#ifndef ETS_CRYPTO_X25519_H
#define ETS_CRYPTO_X25519_H

#include <stdint.h>

/* No branch and no address depends on any input. `random` must be fresh and secret: it scales the
 * projective coordinates, so that knowing `point` does not predict them. It never changes `out`.
 *
 * Nothing here is masked: the scalar's bits, the swaps that they steer and `out` are in the clear.
 * Named intermediates are wiped; what the compiler spills is left to the caller's wipe of the
 * stack. A point of small order gives zeros, which X-Wing accepts. `out` may overlap any input. */
void ets_x25519(uint8_t out[32], const uint8_t scalar[32], const uint8_t point[32],
                const uint8_t random[32]);

#endif
