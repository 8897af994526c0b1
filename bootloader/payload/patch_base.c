#include "payload/patch_base.h"

#include <string.h>

#include "payload/patch_branch.h"

#define MARGIN 2U /* bytes before the block, and after it */
#define REGION(address) ((address) >> 28)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are copied as they lie");

void ets_patch_base_open(ets_patch_base *base, ets_patch_coder *coder, const ets_source *source,
                         ets_patch_step *steps, uint32_t step_count)
{
    ets_patch_step last = {0, 0};

    base->source = source;
    base->address = ets_patch_simple_number(coder, ETS_PATCH_GAP, 0);
    base->steps = steps;
    base->block_start = 0 - ETS_PATCH_BLOCK; /* past any base, so its zeros are right */
    for (uint32_t i = 0; i < step_count && ets_patch_read_ahead(coder); i++) {
        const uint32_t start = last.start + ets_patch_simple_number(coder, ETS_PATCH_GAP, 0);

        if (start <= last.start) {
            ets_patch_fail(coder, ETS_ERR_PATCH);
        }
        last.start = start;
        last.shift += ets_patch_simple_number(coder, ETS_PATCH_SHIFT, 0);
        steps[i] = last;
        for (uint32_t region = REGION(start) + 1; region <= ETS_PATCH_REGIONS; region++) {
            base->steps_below[region]++;
        }
    }
}

/* The shift of the last step that starts at or below `address`, or 0. */
static uint32_t shift_of(const ets_patch_base *base, uint32_t address)
{
    uint32_t low = base->steps_below[REGION(address)];
    uint32_t high = base->steps_below[REGION(address) + 1];

    while (low < high) {
        const uint32_t middle = (low + high) / 2;

        if (base->steps[middle].start <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low == 0 ? 0 : base->steps[low - 1].shift;
}

/* Fills the block that begins at `start` with the base's own bytes, or zeros where it has none. */
static void read_block(ets_patch_base *base, ets_patch_coder *coder, uint32_t start)
{
    const ets_source *source = base->source;

    memset(base->block, 0, sizeof base->block);
    if (start < source->limit && coder->status == ETS_OK) {
        const uint32_t before = start == 0 ? 0 : MARGIN;
        const uint32_t left = source->limit - start;
        const uint32_t size = left < ETS_PATCH_BLOCK + MARGIN ? left : ETS_PATCH_BLOCK + MARGIN;

        coder->status =
            source->read(source, start - before, &base->block[MARGIN - before], before + size);
    }
}

static void relocate_block(ets_patch_base *base, uint32_t start)
{
    uint32_t in_branch = 0; /* a bit for each halfword, counting the margin's */

    for (uint32_t i = 0; i <= ETS_PATCH_BLOCK / 2; i++) {
        uint32_t pair;

        memcpy(&pair, &base->block[2 * i], sizeof pair);
        if (ets_is_branch(pair)) {
            /* It counts from its own end, which is halfword i + 1 of the block. */
            const uint32_t target = (ets_branch_target(pair) + start / 2 + i + 1) % (1U << 22);

            pair = ets_branch_to(pair, target + shift_of(base, base->address + 2 * target) / 2);
            memcpy(&base->block[2 * i], &pair, sizeof pair);
            in_branch |= 3U << i;
        }
    }
    /* Any other aligned word may be a pointer. Where it is not, the table has no shift for it. */
    for (uint32_t i = 1; i < ETS_PATCH_BLOCK / 2; i += 2) {
        if ((in_branch >> i & 3U) == 0) {
            uint32_t word;

            memcpy(&word, &base->block[2 * i], sizeof word);
            word += shift_of(base, word);
            memcpy(&base->block[2 * i], &word, sizeof word);
        }
    }
}

static uint32_t byte_at(ets_patch_base *base, ets_patch_coder *coder, uint32_t offset)
{
    const uint32_t index = offset % ETS_PATCH_BLOCK;
    const uint32_t start = offset - index;

    if (start != base->block_start) {
        base->block_start = start;
        read_block(base, coder, start);
        relocate_block(base, start);
    }
    return base->block[MARGIN + index];
}

uint32_t ets_patch_base_halfword(ets_patch_base *base, ets_patch_coder *coder, uint32_t offset)
{
    const uint32_t index = offset - base->block_start;

    if (index < ETS_PATCH_BLOCK - 1) {
        uint16_t halfword;

        memcpy(&halfword, &base->block[MARGIN + index], sizeof halfword);
        return halfword;
    }

    const uint32_t low = byte_at(base, coder, offset);

    return low | byte_at(base, coder, offset + 1) << 8;
}
