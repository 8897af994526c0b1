/* Which of a release's anchors the device will add when that is confirmed. */
#ifndef ETS_GATE_NEW_ANCHORS_H
#define ETS_GATE_NEW_ANCHORS_H

#include "store/anchors.h"

/* Fills in the standing's `adds` and `adds_at`, but only on success. `above_floor` says that the
 * release's sequence number is higher than that of any confirmed one. */
ETS_MUST_CHECK ets_status ets_judge_new_anchors(const ets_state *state,
                                                const ets_manifest *manifest, bool above_floor,
                                                ets_standing *standing);

#endif
