/* The arithmetic under falcon.c. Nothing here is secret. */
#ifndef ETS_CRYPTO_FALCON_POLY_H
#define ETS_CRYPTO_FALCON_POLY_H

#include <stdbool.h>
#include <stdint.h>

#include "crypto/keccak.h"

#ifdef ETS_WITH_FALCON_1024
#define ETS_FALCON_MAX_N 1024U
#else
#define ETS_FALCON_MAX_N 512U
#endif

/* PQClean's code takes the degree as an argument, so one copy of it serves both sizes. */
#define ETS_PQCLEAN_FALCON(name) PQCLEAN_FALCONPADDED1024_CLEAN_##name

/* Whether (c - s2 h, s2) is short enough, for c = HashToPoint of what `sponge` squeezes. There are
 * 2^log_n coefficients: those of `s2` in [-2047, 2047], those of `h` in [0, q). Overwrites `h`. */
bool ets_falcon_is_short(ets_keccak *sponge, const int16_t *s2, uint16_t *h, unsigned log_n);

#endif
