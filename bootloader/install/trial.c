#include "install/trial.h"

#include "install/backup.h"
#include "install/formats.h"
#include "install/primary.h"
#include "store/flash.h"
#include "store/trailer.h"

/* An update that was requested during the trial is not taken. */
static ets_status conclude(ets_job *job, ets_action action, ets_status error)
{
    if (ets_trailer_get(job->slots.secondary, ETS_TRAILER_MAGIC) != ETS_FIELD_BLANK) {
        ETS_TRY(ets_trailer_clear_request(job->slots.secondary));
    }
    return ets_job_conclude(job, ETS_PHASE_IDLE, action, error);
}

/* The revert cannot be done. What is in the primary slot stays, with no mark raised for it. */
static ets_status give_up(ets_job *job, ets_status error)
{
    if (ets_transient(error)) {
        return error;
    }
    ETS_TRY(conclude(job, ETS_ACTION_REFUSED, error));
    /* Zephyr's image management takes no upload until `image_ok` is set. It is set after the
     * record, since during the trial it would count as a confirmation. */
    return job->primary_status == ETS_OK ? ets_trailer_set(job->slots.primary, ETS_TRAILER_IMAGE_OK)
                                         : ETS_OK;
}

/* Checks the backup, and only then starts from the first step. */
static ets_status start_revert(ets_job *job, ets_status why)
{
    const ets_record record = {
        .phase = ETS_PHASE_REVERTING,
        .error = ets_error_number(why),
        .version = job->state.last.version,
    };

    ETS_TRY(ets_backup_check(job, UINT32_MAX));
    return ets_state_append(&job->state, &record);
}

static ets_status restore(ets_job *job)
{
    ETS_TRY(ETS_IN_FORMAT_2(job) ? ets_format_2_restore(job) : ets_format_1_restore(job));
    ETS_TRY(ets_job_check_primary(job));
    return ets_job_primary_is_old(job) ? ETS_OK : ETS_ERR_BACKUP;
}

static ets_status finish_revert(ets_job *job)
{
    const ets_status why = ets_record_error(&job->state.last);
    ets_status status = restore(job);

    if (status != ETS_OK && !ets_transient(status)) {
        /* The secondary slot read differently than when it was checked. A revert does not consume
         * the backup, so it can start afresh if that is still good. */
        status = start_revert(job, why);
        return status == ETS_OK ? ETS_ERR_UNFINISHED : give_up(job, status);
    }
    ETS_TRY(status);
    return conclude(job, ETS_ACTION_REVERTED, why);
}

ets_status ets_revert(ets_job *job, ets_status why)
{
    const ets_status status = start_revert(job, why);

    return status == ETS_OK ? finish_revert(job) : give_up(job, status);
}

ets_status ets_revert_resume(ets_job *job)
{
    const ets_status status = ets_job_resume(job, ETS_PHASE_REVERTING);

    if (status == ETS_OK) {
        return finish_revert(job);
    }
    if (!ets_transient(status)) {
        ets_job_check_primary(job); /* the chip's own flash is damaged, which no outsider can do */
    }
    return give_up(job, status);
}

ets_status ets_trial_end(ets_job *job)
{
    const ets_field_state image_ok = ets_trailer_get(job->slots.primary, ETS_TRAILER_IMAGE_OK);

    if (image_ok == ETS_FIELD_UNKNOWN || ets_transient(job->primary_status)) {
        return ETS_ERR_FLASH;
    }
    if (image_ok == ETS_FIELD_SET && job->primary_status == ETS_OK) {
        return ets_job_conclude(job, ETS_PHASE_IDLE, ETS_ACTION_CONFIRMED, ETS_OK);
    }
    const ets_status why =
        job->primary_status == ETS_OK ? ETS_ERR_NOT_CONFIRMED : job->primary_status;
    const ets_status status = ets_job_unlock(job, ETS_PHASE_TRIAL);

    return status == ETS_OK ? ets_revert(job, why) : give_up(job, status);
}
