/* Masks and shuffled orders, from ChaCha8. The hardware's generator gives the first key, and each
 * refill of the pool gives the next. All of it is secret, and none of it depends on the device key.
 */
#ifndef ETS_MASKING_MASKS_H
#define ETS_MASKING_MASKS_H

#include <stddef.h>
#include <stdint.h>

#include "ets/status.h"
#include "masking/chacha.h"

#define ETS_ORDER_MAX 128U
#define ETS_POOL_WORDS 256U

typedef struct {
    uint8_t order[ETS_ORDER_MAX]; /* first, where the leakage test's ets_shuffle expects it */
    uint32_t left;                /* unused words, at the start of the pool */
    uint32_t chacha[ETS_CHACHA_WORDS];
    uint32_t pool[ETS_POOL_WORDS];
} ets_masks;

/* Gives ETS_ERR_ENTROPY unless the hardware's generator is healthy. The caller wipes `masks`. */
ETS_MUST_CHECK ets_status ets_masks_seed(ets_masks *masks);

/* Masks for later use without the hardware: the first function draws a seed, and the second starts
 * `masks` from it and replaces it. */
typedef struct {
    uint32_t words[8];
} ets_saved_masks;

void ets_masks_suspend(ets_masks *masks, ets_saved_masks *seed);
void ets_masks_resume(ets_masks *masks, ets_saved_masks *seed);

/* `count` fresh words, at most half of the pool. They last until the next take or shuffle. */
const uint32_t *ets_masks_take(ets_masks *masks, size_t count);

/* The numbers below `count`, at most ETS_ORDER_MAX, in a fresh and exactly uniform order. It lasts
 * until the next shuffle. */
const uint8_t *ets_shuffle(ets_masks *masks, size_t count);

#endif
