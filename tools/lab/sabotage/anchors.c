/* Ends the trial with one record, and changes the anchors with the next. */
#include "install/trial.h"
#include "store/trailer.h"
#include "wrap.h"

WRAP(ets_status, trial_end, (ets_job * job))
{
    ets_record record = job->state.last;
    const bool has_room = job->state.next + 1024 + ets_tail_size(&job->state) < ets_bank_size();

    record.phase = ETS_PHASE_IDLE;
    /* A new bank would lack the journal's copy. */
    if (has_room && ets_trailer_get(job->slots.primary, ETS_TRAILER_IMAGE_OK) == ETS_FIELD_SET) {
        ETS_TRY(ets_state_append(&job->state, &record));
    }
    return real_trial_end(job);
}
