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
ets_status ets_trial_give_up(ets_job *job, ets_status error)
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
        return status == ETS_OK ? ETS_ERR_UNFINISHED : ets_trial_give_up(job, status);
    }
    ETS_TRY(status);
    return conclude(job, ETS_ACTION_REVERTED, why);
}

/* An image that had no predecessor loses its header and its trailer. */
static ets_status discard(ets_job *job, ets_status why)
{
    const uint32_t last = ets_last_sector(job->slots.primary);

    job->primary_status = ETS_ERR_NO_PACKAGE;
    ETS_TRY(ets_flash_erase(job->slots.primary, 0, 1));
    ETS_TRY(ets_flash_erase(job->slots.primary, last, last + 1));
    return conclude(job, ETS_ACTION_REVERTED, why);
}

ets_status ets_revert(ets_job *job, ets_status why)
{
    if (ets_state_image(&job->state) != 0 && job->state.journal.old_shape.body == 0) {
        return discard(job, why);
    }
    const ets_status status = start_revert(job, why);

    return status == ETS_OK ? finish_revert(job) : ets_trial_give_up(job, status);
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
    return ets_trial_give_up(job, status);
}

/* Not inlined, so that the package is on the stack only here. */
__attribute__((noinline)) static ets_status gate_copy(ets_job *job)
{
    ets_package package;

    return ets_job_gate_copy(job, &package);
}

ets_status ets_trial_confirm(ets_job *job)
{
    if (ETS_ADD_TRUST && job->primary.findings.standing.adds != 0) {
        ets_status status = ETS_ERR_FAULT;

        /* The new keys are in the copy. One glitch must not lose them; lasting damage does. */
        for (unsigned attempt = 0; attempt < ETS_ATTEMPTS && status != ETS_OK; attempt++) {
            status = gate_copy(job);
        }
        if (ets_transient(status)) {
            return status;
        }
        if (status != ETS_OK) {
            job->update.findings.standing.adds = 0;
        }
    }
    return ets_job_conclude(job, ETS_PHASE_IDLE, ETS_ACTION_CONFIRMED, ETS_OK);
}

ets_status ets_trial_revert(ets_job *job, ets_status why)
{
    const ets_status status = ets_job_unlock(job, ETS_PHASE_TRIAL);

    if (status != ETS_OK) {
        return ets_trial_give_up(job, status);
    }
    return ets_revert(job, job->primary_status == ETS_OK ? why : job->primary_status);
}

ets_status ets_trial_end(ets_job *job)
{
    const ets_field_state image_ok = ets_trailer_get(job->slots.primary, ETS_TRAILER_IMAGE_OK);

    if (image_ok == ETS_FIELD_UNKNOWN || ets_transient(job->primary_status)) {
        return ETS_ERR_FLASH;
    }
    return image_ok == ETS_FIELD_SET && job->primary_status == ETS_OK
               ? ets_trial_confirm(job)
               : ets_trial_revert(job, ETS_ERR_NOT_CONFIRMED);
}
