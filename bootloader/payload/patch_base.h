/* The base as a patch sees it: each branch and pointer already leads to where its target lies in
 * the result. A table of steps says how far each address has moved. */
#ifndef ETS_PAYLOAD_PATCH_BASE_H
#define ETS_PAYLOAD_PATCH_BASE_H

#include <stdint.h>

#include "ets/source.h"
#include "payload/patch_coder.h"

#define ETS_PATCH_STEPS_MAX 512U
#define ETS_PATCH_REGIONS 16U /* equal parts of the address space */
#define ETS_PATCH_BLOCK 32U   /* bytes of the base that are relocated at a time */

/* Addresses from `start` up to the next step's have moved by `shift`, modulo 2^32. */
typedef struct {
    uint32_t start;
    uint32_t shift;
} ets_patch_step;

typedef struct {
    const ets_source *source;
    uint32_t address; /* of its first byte */
    const ets_patch_step *steps;
    /* How many start below each region. Most words are no pointers, and meet few steps or none. */
    uint16_t steps_below[ETS_PATCH_REGIONS + 1];
    uint32_t block_start;
    /* The block there, between the halfwords on either side: a branch may cross its edges. */
    uint8_t block[2 + ETS_PATCH_BLOCK + 2];
} ets_patch_base;

/* Decodes the base's address, and `step_count` steps into `steps`. `base` must be all zeros, and
 * the source below 2 GiB. */
void ets_patch_base_open(ets_patch_base *base, ets_patch_coder *coder, const ets_source *source,
                         ets_patch_step *steps, uint32_t step_count);

/* The two bytes at any offset; past the base's end are zeros. Errors go to `coder`. */
uint32_t ets_patch_base_halfword(ets_patch_base *base, ets_patch_coder *coder, uint32_t offset);

#endif
