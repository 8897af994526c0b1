/* Whose signatures count, whom a release may revoke, and how old it may be. */
#ifndef ETS_GATE_SIGNERS_H
#define ETS_GATE_SIGNERS_H

#include <stdbool.h>
#include <stdint.h>

#include "package/package.h"
#include "store/anchors.h"

/* The signatures that one pass has verified so far. */
typedef struct {
    const ets_state *state;
    /* An update, and not an installed image. No voucher counts on the way to the key. */
    bool incoming;
    ets_anchor_set verified; /* starts empty */
} ets_tally;

/* The place of the live anchor with this kid, or ETS_ANCHORS_MAX. */
uint32_t ets_find_anchor(const ets_state *state, const uint8_t kid[ETS_KID_SIZE],
                         ets_live_anchor *anchor);

/* An ets_signature_handler for an ets_tally. It skips unknown and revoked kids; a bad signature
 * from a live one is an error, except from an added one in an installed image. */
ETS_MUST_CHECK ets_status ets_tally_signature(void *tally, const ets_signature *signature);

/* Applies the signature policy, and the rules on revocations, targets, the rollback floor and new
 * anchors. `standing` starts as zeros. */
ETS_MUST_CHECK ets_status ets_tally_judge(const ets_tally *tally, const ets_package *package,
                                          ets_standing *standing);

/* Those of `signers` that outlive `revokes`, or none if they would not meet the policy. */
ets_anchor_set ets_signers_left(const ets_state *state, ets_anchor_set signers,
                                ets_anchor_set revokes);

#endif
