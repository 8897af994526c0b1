/* Thumb's BL and B.W, as a pair of halfwords in a word, the first lowest. Within a patch their
 * targets count from the image's start, so that all calls of one function look alike. */
#ifndef ETS_PAYLOAD_PATCH_BRANCH_H
#define ETS_PAYLOAD_PATCH_BRANCH_H

#include <stdbool.h>
#include <stdint.h>

/* No halfword can be both the first of a branch and the second, so branches never overlap. */
static inline bool ets_is_branch(uint32_t pair)
{
    return (pair & 0xb800f800U) == 0xb800f000U;
}

/* The target, in halfwords: 22 bits. */
static inline uint32_t ets_branch_target(uint32_t pair)
{
    return (pair & 0x7ffU) << 11 | (pair >> 16 & 0x7ffU);
}

/* The same branch with the low 22 bits of `target`. */
static inline uint32_t ets_branch_to(uint32_t pair, uint32_t target)
{
    return (pair & 0xf800f800U) | (target >> 11 & 0x7ffU) | (target & 0x7ffU) << 16;
}

#endif
