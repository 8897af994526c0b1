/* Whose signatures count, whom a release may revoke, and how old it may be. */
#ifndef ETS_GATE_SIGNERS_H
#define ETS_GATE_SIGNERS_H

#include <stdint.h>

#include "package/package.h"
#include "store/history.h"
#include "store/identity.h"
#include "store/note.h"

/* What confirming a release adds to the history. */
typedef struct {
    ets_anchor_set signers; /* those whose signatures count: their marks will rise */
    ets_anchor_set revokes; /* live anchors that the release revokes */
} ets_standing;

/* The signatures that one pass has verified so far. */
typedef struct {
    const ets_identity *identity;
    const ets_history *history;
    const ets_note *vouchers; /* the two of the state area; NULL to verify every signature */
    ets_anchor_set verified;  /* starts empty */
} ets_tally;

/* An ets_signature_handler for an ets_tally. It skips unknown and revoked kids; a bad signature
 * from a live one is an error. */
ETS_MUST_CHECK ets_status ets_tally_signature(void *tally, const ets_signature *signature);

/* Applies the signature policy, the rule on revocations and the rollback floor. */
ETS_MUST_CHECK ets_status ets_tally_judge(const ets_tally *tally, const ets_package *package,
                                          ets_standing *standing);

#endif
