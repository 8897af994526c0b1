/* Ends the trial with one record, and changes the anchors with the next. */
#include "store/anchors.h"
#include "store/state.h"
#include "wrap.h"

WRAP(void, anchors_change, (ets_state * state, const ets_standing *standing))
{
    ets_record record = state->last;

    record.phase = ETS_PHASE_IDLE;
    if (ets_state_append(state, &record) == ETS_OK) {
        real_anchors_change(state, standing);
    }
}
