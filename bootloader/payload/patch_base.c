#include "payload/patch_base.h"

#include <string.h>

#include "crypto/bytes.h"
#include "payload/patch_branch.h"

#define MARGIN 2U /* bytes before the block, and after it */

static uint32_t table_number(ets_patch_coder *coder, ets_patch_kind kind)
{
    ets_patch_symbol(coder, kind, 0, 0, 0, 0);
    return ets_patch_number(coder);
}

void ets_patch_base_open(ets_patch_base *base, ets_patch_coder *coder, const ets_source *source,
                         ets_patch_step *steps, uint32_t step_count)
{
    ets_patch_step last = {0, 0};

    base->source = source;
    base->address = table_number(coder, ETS_PATCH_GAP);
    base->steps = steps;
    base->step_count = step_count;
    base->block_number = UINT32_MAX; /* none */
    for (uint32_t i = 0; i < step_count; i++) {
        const uint32_t start = last.start + table_number(coder, ETS_PATCH_GAP);

        if (start <= last.start) {
            ets_patch_fail(coder, ETS_ERR_PATCH);
        }
        last.start = start;
        last.shift += table_number(coder, ETS_PATCH_SHIFT);
        steps[i] = last;
    }
}

/* The shift of the last step that starts at or below `address`, or 0. */
static uint32_t shift_of(const ets_patch_base *base, uint32_t address)
{
    const ets_patch_step *steps = base->steps;
    uint32_t shift = 0;

    for (uint32_t count = base->step_count; count > 0; count /= 2) {
        const ets_patch_step *middle = &steps[count / 2];

        if (middle->start <= address) {
            shift = middle->shift;
            steps = middle + 1;
            count--;
        }
    }
    return shift;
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
        const uint32_t pair = ets_load_le32(&base->block[2 * i]);

        if (ets_is_branch(pair)) {
            /* It counts from its own end, which is halfword i + 1 of the block. */
            const uint32_t target = (ets_branch_target(pair) + start / 2 + i + 1) % (1U << 22);
            const uint32_t moved = target + shift_of(base, base->address + 2 * target) / 2;

            ets_store_le32(&base->block[2 * i], ets_branch_to(pair, moved));
            in_branch |= 3U << i;
        }
    }
    /* Any other aligned word may be a pointer. Where it is not, the table has no shift for it. */
    for (uint32_t i = 1; i < ETS_PATCH_BLOCK / 2; i += 2) {
        if ((in_branch >> i & 3U) == 0) {
            const uint32_t word = ets_load_le32(&base->block[2 * i]);

            ets_store_le32(&base->block[2 * i], word + shift_of(base, word));
        }
    }
}

ETS_INLINE uint32_t byte_at(ets_patch_base *base, ets_patch_coder *coder, uint32_t offset)
{
    const uint32_t index = offset % ETS_PATCH_BLOCK;

    if (offset / ETS_PATCH_BLOCK != base->block_number) {
        base->block_number = offset / ETS_PATCH_BLOCK;
        read_block(base, coder, offset - index);
        relocate_block(base, offset - index);
    }
    return base->block[MARGIN + index];
}

uint32_t ets_patch_base_halfword(ets_patch_base *base, ets_patch_coder *coder, uint32_t offset)
{
    const uint32_t low = byte_at(base, coder, offset);

    return low | byte_at(base, coder, offset + 1) << 8;
}
