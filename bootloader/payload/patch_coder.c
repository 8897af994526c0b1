#include "payload/patch_coder.h"

#define ONE 65536U         /* a probability of 1 */
#define GOLDEN 0x9e3779b1U /* a prime near 2^32 over the golden ratio, for hashing */
#define CARRY_BITS 19U

/* A number's nodes; 1 to 31 are those of its length. */
#define NODE_NONZERO 0U
#define NODE_NEGATIVE 32U
#define NODE_DIGITS 64U

void ets_patch_fail(ets_patch_coder *coder, ets_status cause)
{
    if (coder->status == ETS_OK) {
        coder->status = cause;
    }
}

bool ets_patch_fetch(ets_patch_coder *coder)
{
    const ets_source *stream = coder->stream;
    const uint32_t from = coder->fetched;

    if (coder->status == ETS_OK && from < stream->limit) {
        const bool last = stream->limit - from <= ETS_PATCH_FETCH;

        coder->status = stream->read(stream, from, &coder->ring[from % sizeof coder->ring],
                                     last ? stream->limit - from : ETS_PATCH_FETCH);
        coder->fetched = last ? UINT32_MAX : from + ETS_PATCH_FETCH;
    }
    return coder->status == ETS_OK;
}

uint32_t ets_patch_byte(ets_patch_coder *coder)
{
    if (coder->used == coder->stream->limit) {
        ets_patch_fail(coder, ETS_ERR_PATCH);
        return 0;
    }
    if (coder->used == coder->fetched) {
        (void)ets_patch_fetch(coder);
    }
    return coder->ring[coder->used++ % sizeof coder->ring];
}

void ets_patch_start(ets_patch_coder *coder, int8_t *weights, uint32_t weight_count)
{
    coder->weights = weights;
    coder->weight_count = weight_count;
    coder->range = UINT32_MAX;
    for (unsigned i = 0; i < 4; i++) {
        coder->code = coder->code << 8 | ets_patch_byte(coder);
    }
}

void ets_patch_symbol(ets_patch_coder *coder, ets_patch_kind kind, uint32_t first, uint32_t second,
                      uint32_t third, uint32_t fourth)
{
    const uint32_t tag = (uint32_t)kind << 10;

    /* The low byte is left for the node. */
    coder->keys[0] = first << 14 | tag;
    coder->keys[1] = second << 14 | tag | 0x100;
    coder->keys[2] = third << 14 | tag | 0x200;
    coder->keys[3] = fourth << 14 | tag | 0x300;
    /* Changes come in bursts, so their rate stays high. The others settle down. */
    coder->rate = kind == ETS_PATCH_CHANGED ? 80 : 20 + 32768 / (512 + coder->symbols[kind]++);
}

/* The logistic function, with 2^x taken as linear between integers. `sum` is -512 to 508, and
 * the result 1 to ONE - 1. */
static uint32_t probability(int32_t sum)
{
    const uint32_t magnitude = (uint32_t)(sum < 0 ? -sum : sum);
    const uint32_t odds = (32 + magnitude % 32) << (magnitude / 32); /* against 32 */
    const uint32_t lesser = 32 * ONE / (32 + odds) + 1;

    return sum > 0 ? ONE - lesser : lesser;
}

/* Decodes a bit that is 1 with probability `chance`. The range is at least 2^24 before and after,
 * and at least 2^8 between. */
static uint32_t decide(ets_patch_coder *coder, uint32_t chance)
{
    const uint32_t bound = (coder->range >> 16) * chance;
    const bool bit = coder->code < bound;

    if (bit) {
        coder->range = bound;
    } else {
        coder->range -= bound;
        coder->code -= bound;
    }
    while (coder->range < 1U << 24) {
        coder->range <<= 8;
        coder->code = coder->code << 8 | ets_patch_byte(coder);
    }
    return bit;
}

/* How far a bit moves its weights: -11 to 11. `error` is the bit less its probability, modulo
 * 2^32. Most corrections are far less than 1, so the fractions are carried on. */
static int32_t correction(ets_patch_coder *coder, uint32_t error)
{
    const int32_t bias = 16; /* keeps the total from being negative */
    const uint32_t total = coder->carry + error * coder->rate + ((uint32_t)bias << CARRY_BITS);

    coder->carry = total % (1U << CARRY_BITS);
    return (int32_t)(total >> CARRY_BITS) - bias;
}

static int8_t saturate(int32_t value)
{
#ifdef __ARM_FEATURE_SAT
    return (int8_t)__builtin_arm_ssat(value, 8);
#else
    return (int8_t)(value < INT8_MIN ? INT8_MIN : value > INT8_MAX ? INT8_MAX : value);
#endif
}

uint32_t ets_patch_bit(ets_patch_coder *coder, uint32_t node)
{
    int8_t *weights[ETS_PATCH_CONTEXTS];
    int32_t sum = 0;

#pragma GCC unroll 4
    for (unsigned i = 0; i < ETS_PATCH_CONTEXTS; i++) {
        const uint32_t hash = (coder->keys[i] + node) * GOLDEN >> 16;

        weights[i] = &coder->weights[hash * coder->weight_count >> 16];
        sum += *weights[i];
    }

    const uint32_t chance = probability(sum);
    const uint32_t bit = decide(coder, chance);
    const int32_t change = correction(coder, bit * ONE - chance);

    if (change != 0) {
#pragma GCC unroll 4
        for (unsigned i = 0; i < ETS_PATCH_CONTEXTS; i++) {
            *weights[i] = saturate(*weights[i] + change);
        }
    }
    return bit;
}

uint32_t ets_patch_bits(ets_patch_coder *coder, unsigned width)
{
    uint32_t node = 1; /* the bits so far, behind a leading 1 */

    while (node >> width == 0) {
        node = node << 1 | ets_patch_bit(coder, node);
    }
    return node - (1U << width);
}

uint32_t ets_patch_number(ets_patch_coder *coder)
{
    if (!ets_patch_bit(coder, NODE_NONZERO)) {
        return 0;
    }

    const bool negative = ets_patch_bit(coder, NODE_NEGATIVE);
    uint32_t magnitude = 1;

    /* The lowest three digits have nodes of their own, since they show alignment. */
    for (uint32_t digit = ets_patch_bits(coder, 5); digit-- > 0;) {
        const uint32_t node = NODE_DIGITS + 2 * (digit < 3 ? digit : 3) + magnitude % 2;

        magnitude = magnitude << 1 | ets_patch_bit(coder, node);
    }
    return negative ? 0 - magnitude : magnitude;
}

uint32_t ets_patch_simple_number(ets_patch_coder *coder, ets_patch_kind kind, uint32_t context)
{
    ets_patch_symbol(coder, kind, context, 0, 0, 0);
    return ets_patch_number(coder);
}
