/* What the confirmed releases have left behind: each anchor's mark, and the revoked anchors. */
#ifndef ETS_STORE_HISTORY_H
#define ETS_STORE_HISTORY_H

#include <stdint.h>

#include "store/identity.h"

/* Bit i stands for anchor i. */
typedef uint32_t ets_anchor_set;

typedef struct {
    uint32_t checksum;
    ets_anchor_set revoked;
    /* For each anchor, the highest sequence number of a confirmed release that it signed. */
    uint64_t marks[ETS_ANCHORS_MAX];
} ets_history;

/* All passes of the gate read one history. The checksum keeps a stray store, or a glitched pointer
 * to zeros, from lowering the floor for all of them. */
uint32_t ets_history_checksum(const ets_history *history);

/* Raises the marks of `signers` to `sequence`, and revokes `revokes`. A wrong checksum stays wrong.
 */
void ets_history_add(ets_history *history, uint64_t sequence, ets_anchor_set signers,
                     ets_anchor_set revokes);

/* Takes the marks of these anchors back to 0. A wrong checksum stays wrong. */
void ets_history_forget(ets_history *history, ets_anchor_set anchors);

#endif
