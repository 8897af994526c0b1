#include "masking/masked_key.h"

/* XORs two of `words` into each lane of one share of a key. */
static ETS_PASS void add_words(ets_lane *share, const uint32_t *words, const uint8_t *order)
{
    for (const uint8_t *end = &order[ETS_SECRET_LANES]; order != end; order++) {
        const size_t n = *order;

        share[n].half[0] ^= words[2 * n];
        share[n].half[1] ^= words[2 * n + 1];
    }
}

void ets_masked_refresh(ets_shares key, ets_masks *masks)
{
    const uint8_t *order = ets_shuffle(masks, ETS_SECRET_LANES);

    /* A mask for each pair of shares, as in the refresh of Ishai, Sahai and Wagner. */
    for (size_t i = 1; i < ETS_SHARES; i++) {
        for (size_t j = 0; j < i; j++) {
            const uint32_t *random = ets_masks_take(masks, 2 * (size_t)ETS_SECRET_LANES);

            ETS_ISOLATED(add_words(&key.lanes[i * key.stride], random, order));
            ETS_ISOLATED(add_words(&key.lanes[j * key.stride], random, order));
        }
    }
}

void ets_masked_xor(ets_shares key, const uint8_t bytes[32], ets_masks *masks)
{
    union {
        ets_lane lanes[ETS_SECRET_LANES];
        uint32_t words[2 * ETS_SECRET_LANES];
    } known;

    for (size_t n = 0; n < ETS_SECRET_LANES; n++) {
        known.lanes[n] = ets_lane_from(&bytes[8 * n]);
    }
    ETS_ISOLATED(add_words(key.lanes, known.words, ets_shuffle(masks, ETS_SECRET_LANES)));
}

/* One share's workspace for the comparison, in lanes. */
enum {
    DIFFERENCE,
    COPY,
    TURNED,
    STRIDE
};

static ETS_PASS void subtract(ets_lane *share, const ets_lane *value, const ets_lane *known)
{
    share[DIFFERENCE].whole = value->whole ^ known->whole;
}

/* Swaps the halves, and rotates each. */
static ETS_PASS void turn(ets_lane *share, uint32_t bits)
{
    share[COPY] = share[DIFFERENCE];
    for (size_t i = 0; i < 2; i++) {
        const uint32_t half = share[DIFFERENCE].half[1 - i];

        share[TURNED].half[i] = half >> bits | half << ((0U - bits) & 31U);
    }
}

bool ets_masked_equal(ets_shares value, const uint8_t bytes[8], ets_masks *masks)
{
    /* d ^ (~d & t) is d | t. */
    static const ets_operands bitwise_or = {STRIDE, 1, DIFFERENCE, DIFFERENCE, COPY, TURNED};
    ets_lane workspace[ETS_SHARES * STRIDE];
    ets_lane known = ets_lane_from(bytes);
    uint32_t differs = 0;

    ets_wipe(workspace, sizeof workspace);
    for (size_t i = 0; i < ETS_SHARES; i++) {
        ETS_ISOLATED(subtract(&workspace[i * STRIDE], &value.lanes[i * value.stride], &known));
        known.whole = 0;
    }
    /* After turns of 0, 1, 2, 4, 8 and 16 places, every bit is the OR of all 64. */
    for (uint32_t step = 1; step <= 32; step *= 2) {
        for (size_t i = 0; i < ETS_SHARES; i++) {
            ETS_ISOLATED(turn(&workspace[i * STRIDE], step / 2));
        }
        ets_masked_chi(workspace, &bitwise_or, ETS_SHARES, masks);
    }
    for (size_t i = 0; i < ETS_SHARES; i++) {
        differs ^= workspace[i * STRIDE + DIFFERENCE].half[0];
    }
    ets_wipe_shuffled(workspace, sizeof workspace, STRIDE, masks);
    return differs == 0;
}
