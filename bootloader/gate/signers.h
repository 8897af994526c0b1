/* Whose signatures count, whom a release may revoke, and how old it may be. */
#ifndef ETS_GATE_SIGNERS_H
#define ETS_GATE_SIGNERS_H

#include <stdint.h>

#include "gate/identity.h"
#include "package/package.h"

/* Bit i stands for anchor i. */
typedef uint32_t ets_anchor_set;

/* What the confirmed releases have left behind. */
typedef struct {
    uint32_t checksum;
    ets_anchor_set revoked;
    uint64_t marks[ETS_ANCHORS_MAX];
} ets_history;

/* All passes of the gate read one history. The checksum keeps a stray store, or a glitched pointer
 * to zeros, from lowering the floor for all of them. */
uint32_t ets_history_checksum(const ets_history *history);

/* What confirming a release adds to the history. */
typedef struct {
    ets_anchor_set signers;
    ets_anchor_set revokes;
} ets_standing;

typedef struct {
    const ets_identity *identity;
    const ets_history *history;
    ets_anchor_set verified; /* starts empty */
} ets_tally;

/* An ets_signature_handler for an ets_tally. It skips unknown and revoked kids; a bad signature
 * from a live one is an error. */
ETS_MUST_CHECK ets_status ets_tally_signature(void *tally, const ets_signature *signature);

/* Applies the signature policy, the rule on revocations and the rollback floor. */
ETS_MUST_CHECK ets_status ets_tally_judge(const ets_tally *tally, const ets_package *package,
                                          ets_standing *standing);

#endif
