/* Decodes a patch: a delta against a base or, with an empty base, a compressed image.
 * docs/patch-format.md gives the bytes.
 *
 * Any patch is safe to decode, in time linear in the size of the result. Branches and addresses
 * depend on the patch and the base, so this is no place for a key. */
#ifndef ETS_PAYLOAD_PATCH_H
#define ETS_PAYLOAD_PATCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ets/source.h"
#include "payload/patch_base.h"
#include "payload/patch_coder.h"

#define ETS_PATCH_WINDOW 2048U /* bytes of the result that a patch can refer back to */
#define ETS_PATCH_TABLES 6400U /* bytes that the steps and the weights share */
#define ETS_PATCH_OFFSETS 4U
#define ETS_PATCH_OPCODES 32U /* told apart by the top five bits of a halfword */

/* All of a decoder's state. It points into itself, so it must not move while it is open. It holds
 * plain firmware: wipe it. */
typedef struct {
    ets_patch_coder coder;
    bool stored;    /* the patch holds the result as it is */
    uint32_t size;  /* of the result */
    uint32_t given; /* bytes that have been read */
    uint32_t pair;  /* the halfword that is being read, and the one after it */

    /* Where the next halfword is predicted from. */
    uint32_t position; /* its own offset in the result */
    bool from_window;
    uint32_t distance;                   /* back in the window */
    uint32_t offsets[ETS_PATCH_OFFSETS]; /* from `position` to the base; the latest first */

    /* What the contexts are made of. */
    uint8_t history;   /* the last two operations, a nibble each, the latest lowest */
    uint32_t run;      /* copies since any other operation */
    bool quiet;        /* only copies follow, until `run` is a multiple of 32 */
    uint32_t previous; /* the last halfword */
    uint32_t prefix;   /* its top seven bits if it began a 32-bit instruction, else 0 */
    uint8_t adjusted[ETS_PATCH_OPCODES]; /* a bit for each time that the opcode was predicted */
    uint16_t adjustment[ETS_PATCH_OPCODES];

    ets_patch_base base;
    uint8_t window[ETS_PATCH_WINDOW];
    union {
        ets_patch_step steps[ETS_PATCH_STEPS_MAX];
        int8_t bytes[ETS_PATCH_TABLES]; /* the weights take whatever the steps leave */
    } tables;
} ets_patch;

/* Begins a result of `size` bytes. `stream` is the patch, which is read once and in order. `base`
 * is read anywhere, and not at all if its limit is 0. Both must last as long as `patch`. The
 * result and the base must be below 2 GiB.
 *
 * Each function passes on a source's error, and gives ETS_ERR_PATCH for a malformed patch. After
 * an error, every later call gives it again. */
ETS_MUST_CHECK ets_status ets_patch_open(ets_patch *patch, const ets_source *stream,
                                         const ets_source *base, uint32_t size);

/* The next `size` bytes of the result. It is an error to ask for more than are left. */
ETS_MUST_CHECK ets_status ets_patch_read(ets_patch *patch, uint8_t *out, size_t size);

/* ETS_OK only if all of the result has been read, and the patch ends exactly there. */
ETS_MUST_CHECK ets_status ets_patch_finish(ets_patch *patch);

#endif
