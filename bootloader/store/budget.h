/* Each anchor's budget of failed decapsulations. A thief of a signing key needs about 1,500 of them
 * to work out the device key. docs/keys.md says who is charged. `state` is the application's. */
#ifndef ETS_STORE_BUDGET_H
#define ETS_STORE_BUDGET_H

#include "store/state.h"

/* How many more failures the anchor in this place may cause. */
uint32_t ets_budget_left(const ets_state *state, uint32_t place);

typedef struct {
    uint8_t id[ETS_SHA256_SIZE]; /* of all that the outcome depends on */
    ets_note_kind kind;          /* these two are filled in by ets_budget_charge() */
    bool repeated;
} ets_attempt;

/* Records an attempt as a failure of the anchor in `place`, unless it is a repeat of one. Do so
 * before the key is read, or a power cut would hide the failure. ETS_ERR_BUDGET if none is left. */
ETS_MUST_CHECK ets_status ets_budget_charge(ets_state *state, ets_attempt *attempt, uint32_t place);

/* Takes that attempt back, and no other. */
ETS_MUST_CHECK ets_status ets_budget_refund(ets_state *state, const ets_attempt *attempt);

#endif
