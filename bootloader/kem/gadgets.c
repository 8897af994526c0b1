#include "kem/gadgets.h"

static ETS_PASS void own_terms(ets_lane *share, const ets_operands *operands, const uint8_t *order)
{
    ets_lane *const out = &share[operands->out];
    const ets_lane *const x = &share[operands->x];
    const ets_lane *const a = &share[operands->a];
    const ets_lane *const b = &share[operands->b];

    for (const uint8_t *end = &order[operands->lanes]; order != end; order++) {
        const size_t n = *order;
        out[n] = (ets_lane){{x[n].half[0] ^ (~a[n].half[0] & b[n].half[0]),
                             x[n].half[1] ^ (~a[n].half[1] & b[n].half[1])}};
    }
}

void ets_masked_chi(ets_lane *workspace, const ets_operands *operands, size_t shares,
                    ets_masks *masks)
{
    const size_t lanes = operands->lanes;
    const uint8_t *order = ets_shuffle(masks, lanes);

    for (size_t i = 0; i < shares; i++) {
        ets_lane *const one = &workspace[i * operands->stride];
        ETS_ISOLATED(own_terms(one, operands, order));
        for (ets_lane *other = workspace; other != one; other += operands->stride) {
            /* The same mask goes into both shares, and so cancels in their sum. */
            const uint32_t *random = ets_masks_take(masks, 2 * lanes);
            ets_cross_terms(&one[operands->out], &one[operands->a], &other[operands->b], random,
                            order, lanes);
            ets_cross_terms(&other[operands->out], &other[operands->a], &one[operands->b], random,
                            order, lanes);
        }
    }
}
