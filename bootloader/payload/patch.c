/* A patch has one operation for each halfword of the result. A place in the base or the window
 * predicts the halfword, and moves on with it. */
#include "payload/patch.h"

#include <string.h>

#include "payload/patch_branch.h"

#define STORED 0xffffU /* in place of the number of steps */
#define STRETCH 32U    /* copies that one bit can stand for */

typedef enum {
    COPY,        /* the prediction is right */
    ADJUST,      /* it is off by a number */
    LITERAL,     /* it is no use */
    JUMP_BASE,   /* another place in the base is right */
    JUMP_WINDOW, /* a place in the window is */
} operation;

static uint32_t predict(ets_patch *patch)
{
    if (patch->from_window) {
        const uint32_t from = patch->position - patch->distance;

        return patch->window[from % ETS_PATCH_WINDOW] |
               (uint32_t)patch->window[(from + 1) % ETS_PATCH_WINDOW] << 8;
    }
    return ets_patch_base_halfword(&patch->base, &patch->coder,
                                   patch->position + patch->offsets[0]);
}

static uint32_t run_context(const ets_patch *patch)
{
    const uint32_t length = patch->run == 0 ? 0 : 32 - (uint32_t)__builtin_clz(patch->run);

    return length << 1 | patch->from_window;
}

/* Most of a delta is long runs of copies, which this makes quick. */
static bool is_quiet(ets_patch *patch)
{
    if (patch->run % STRETCH == 0) {
        patch->quiet = false;
        if (patch->run >= 2 * STRETCH) {
            ets_patch_symbol(&patch->coder, ETS_PATCH_QUIET, run_context(patch), 0, 0, 0);
            patch->quiet = ets_patch_bit(&patch->coder, 0);
        }
    }
    return patch->quiet;
}

static operation decode_operation(ets_patch *patch, uint32_t predicted)
{
    ets_patch_coder *coder = &patch->coder;
    const uint32_t history = patch->history;
    const uint32_t adjusted = patch->adjusted[predicted >> 11];

    ets_patch_symbol(coder, ETS_PATCH_CHANGED,
                     history << 2 | adjusted % 2 << 1 | patch->from_window, predicted >> 8,
                     patch->prefix << 4 | history % 16, run_context(patch));
    if (!ets_patch_bit(coder, 0)) {
        return COPY;
    }
    ets_patch_symbol(coder, ETS_PATCH_OPERATION, history, patch->prefix != 0, patch->previous >> 11,
                     adjusted % 4);
    return (operation)(ADJUST + ets_patch_bits(coder, 2));
}

/* Instructions of one kind tend to be off by the same number, so 0 stands for their last. */
static uint32_t adjust(ets_patch *patch, uint32_t predicted)
{
    const uint32_t opcode = predicted >> 11;

    ets_patch_symbol(&patch->coder, ETS_PATCH_ADJUSTMENT, 0, patch->prefix,
                     patch->adjusted[opcode] % 4U, opcode);

    const uint32_t number = ets_patch_number(&patch->coder);

    if (number != 0) {
        patch->adjustment[opcode] = (uint16_t)number;
    }
    return (predicted + patch->adjustment[opcode]) & 0xffffU;
}

/* The high byte comes first, since it has the opcode. */
static uint32_t literal(ets_patch *patch)
{
    ets_patch_coder *coder = &patch->coder;
    const uint32_t second_half = patch->prefix != 0;

    ets_patch_symbol(coder, ETS_PATCH_HIGH, second_half, patch->previous >> 11, patch->prefix,
                     patch->prefix);

    const uint32_t high = ets_patch_bits(coder, 8);

    ets_patch_symbol(coder, ETS_PATCH_LOW, high >> 3 << 1 | second_half, high, high >> 4, 0);
    return high << 8 | ets_patch_bits(coder, 8);
}

/* One of the recent offsets comes to the front, or a new one that is given relative to it. */
static void jump_to_base(ets_patch *patch)
{
    ets_patch_coder *coder = &patch->coder;

    ets_patch_symbol(coder, ETS_PATCH_SLOT, 0, 0, 0, 0);

    const uint32_t slot = ets_patch_bits(coder, 2);
    const uint32_t move = ets_patch_simple_number(coder, ETS_PATCH_MOVE, slot);
    const uint32_t dropped = move == 0 ? slot : ETS_PATCH_OFFSETS - 1;
    uint32_t offset = patch->offsets[slot] + move;

    for (uint32_t i = 0; i <= dropped; i++) {
        const uint32_t older = patch->offsets[i];

        patch->offsets[i] = offset;
        offset = older;
    }
    patch->from_window = false;
}

static void jump_to_window(ets_patch *patch)
{
    const uint32_t distance = ets_patch_simple_number(&patch->coder, ETS_PATCH_DISTANCE, 0);

    if (distance == 1 || distance > ETS_PATCH_WINDOW) {
        ets_patch_fail(&patch->coder, ETS_ERR_PATCH);
    } else if (distance != 0) {
        patch->distance = distance;
    }
    patch->from_window = true;
}

static void remember(ets_patch *patch, operation done, uint32_t predicted, uint32_t halfword)
{
    uint8_t *adjusted = &patch->adjusted[predicted >> 11];
    const uint16_t newest = (uint16_t)halfword;

    *adjusted = (uint8_t)(*adjusted << 1 | (done == ADJUST));
    patch->history = (uint8_t)((uint32_t)patch->history << 4 | done);
    patch->run = done == COPY ? patch->run + 1 : 0;
    patch->prefix = patch->prefix == 0 && halfword >= 0xe800 ? halfword >> 9 : 0;
    patch->previous = halfword;
    memcpy(&patch->window[patch->position % ETS_PATCH_WINDOW], &newest, sizeof newest);
}

static uint32_t decode_halfword(ets_patch *patch)
{
    const uint32_t predicted = predict(patch);
    const operation next = is_quiet(patch) ? COPY : decode_operation(patch, predicted);
    uint32_t halfword = predicted;

    if (next == ADJUST) {
        halfword = adjust(patch, predicted);
    } else if (next == LITERAL) {
        halfword = literal(patch);
    } else if (next == JUMP_BASE) {
        jump_to_base(patch);
        halfword = predict(patch);
    } else if (next == JUMP_WINDOW) {
        jump_to_window(patch);
        halfword = predict(patch);
    }
    remember(patch, next, predicted, halfword);
    return halfword;
}

/* Moves `pair` on by a halfword, and makes a branch there count from its own end again. */
static void advance(ets_patch *patch)
{
    uint32_t pair = patch->pair >> 16;

    if (patch->position < patch->size) {
        pair |= decode_halfword(patch) << 16;
    }
    patch->position += 2;
    if (ets_is_branch(pair)) {
        pair = ets_branch_to(pair, ets_branch_target(pair) - patch->position / 2);
    }
    patch->pair = pair;
}

ets_status ets_patch_open(ets_patch *patch, const ets_source *stream, const ets_source *base,
                          uint32_t size)
{
    ets_patch_coder *coder = &patch->coder;

    memset(patch, 0, sizeof *patch);
    coder->status = ETS_OK;
    coder->stream = stream;
    patch->size = size;
    patch->distance = 2;

    uint32_t steps = ets_patch_byte(coder);

    steps |= ets_patch_byte(coder) << 8;
    if (steps == STORED) {
        patch->stored = true;
    } else if (steps > ETS_PATCH_STEPS_MAX || (size | base->limit) > INT32_MAX) {
        ets_patch_fail(coder, ETS_ERR_PATCH);
    } else {
        const uint32_t taken = steps * (uint32_t)sizeof(ets_patch_step);

        ets_patch_start(coder, &patch->tables.bytes[taken], ETS_PATCH_TABLES - taken);
        ets_patch_base_open(&patch->base, coder, base, patch->tables.steps, steps);
    }
    return coder->status;
}

ets_status ets_patch_read(ets_patch *patch, uint8_t *out, size_t size)
{
    ets_patch_coder *coder = &patch->coder;
    const uint32_t from = patch->given;

    if (size > patch->size - from) {
        ets_patch_fail(coder, ETS_ERR_PATCH);
    }
    if (coder->status != ETS_OK) {
        return coder->status;
    }

    const uint32_t to = from + (uint32_t)size;

    patch->given = to;
    if (patch->stored) {
        for (uint32_t at = from; at < to; at++) {
            *out++ = (uint8_t)ets_patch_byte(coder);
        }
        return coder->status;
    }
    for (uint32_t at = from; at < to; at++) {
        /* A halfword is not final until the next is known: they may be a branch. */
        while (patch->position <= at + 2) {
            if (!ets_patch_read_ahead(coder)) {
                return coder->status;
            }
            advance(patch);
        }
        *out++ = (uint8_t)(patch->pair >> at % 2 * 8);
    }
    return coder->status;
}

ets_status ets_patch_finish(ets_patch *patch)
{
    ets_patch_coder *coder = &patch->coder;

    /* An encoder ends with the very bottom of its range, which leaves nothing of the code. */
    if (patch->given != patch->size || coder->used != coder->stream->limit || coder->code != 0) {
        ets_patch_fail(coder, ETS_ERR_PATCH);
    }
    return coder->status;
}
