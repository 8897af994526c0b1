#include "install/install.h"

#include <string.h>

#include "crypto/secure.h"
#include "install/backup.h"
#include "install/begin.h"
#include "install/formats.h"
#include "install/primary.h"
#include "install/self_update.h"
#include "install/trial.h"
#include "store/flash.h"
#include "store/trailer.h"

static ets_status swap(ets_job *job, ets_shape to_save, bool fresh)
{
    const ets_journal *journal = &job->state.journal;
    ets_copy_plan plan = {
        .phase = ETS_PHASE_INSTALLING,
        .extent =
            ets_max(ets_package_size(&journal->old_shape), ets_package_size(&journal->new_shape)),
        .to_save = to_save,
        .confirmed = journal->permanent,
        .fresh = fresh,
    };

    return ETS_IN_FORMAT_2(job) ? ets_format_2_swap(job, &plan) : ets_format_1_swap(job, &plan);
}

/* An outsider can stop a swap half-way, by making the secondary slot fail, but only with a
 * transient error. The primary slot is then not to be parsed unless it is still the old image. */
static ets_status check_after(ets_job *job, ets_status swapped)
{
    if (swapped == ETS_OK) {
        return ets_job_check_installed(job);
    }
    return ets_transient(swapped) ? ets_job_check_untouched(job) : ets_job_check_primary(job);
}

/* Decides what follows a swap that ended with `swapped`. */
static ets_status settle(ets_job *job, ets_status swapped)
{
    const bool has_backup = job->state.journal.old_shape.body != 0;

    /* With a backup, the request is withdrawn whatever the check finds. Doing that first saves
     * checking the image a second time. */
    if (swapped == ETS_OK && has_backup) {
        ETS_TRY(ets_trailer_clear_request(job->slots.secondary));
    }
    const ets_status checked = check_after(job, swapped);

    if (swapped == ETS_OK && checked == ETS_OK) {
        if (!has_backup) {
            ETS_TRY(ets_trailer_clear_request(job->slots.secondary));
        }
        /* The record comes last, so that a cut cannot end a trial that has not begun. */
        return ets_job_conclude(job,
                                job->state.journal.permanent ? ETS_PHASE_IDLE : ETS_PHASE_TRIAL,
                                ETS_ACTION_INSTALLED, ETS_OK);
    }
    const ets_status error = swapped == ETS_OK ? checked : swapped;

    if (ets_job_primary_is_old(job)) {
        return ets_job_refuse(job, &job->state.last.version, error);
    }
    if (ets_transient(error)) {
        return error;
    }
    if (swapped == ETS_OK && has_backup) {
        return ets_revert(job, error);
    }
    /* Nothing to go back to. The package is left whole, for another try. */
    return ets_job_conclude(job, ETS_PHASE_IDLE, ETS_ACTION_REFUSED, error);
}

ets_status ets_install_pending(ets_job *job)
{
    const ets_field_state request = ets_trailer_get(job->slots.secondary, ETS_TRAILER_MAGIC);
    const bool asked = request == ETS_FIELD_SET || request == ETS_FIELD_DAMAGED;
    /* A swap that was cut in its first erase may have ended as a refusal. */
    const bool fresh = job->state.last.action != ETS_ACTION_REFUSED;
    ets_version claim = {0};
    ets_status status = ETS_ERR_REQUEST;

    if (ets_transient(job->primary_status)) {
        /* The image may be good, and an install now would not save it. */
        return job->primary_status;
    }
    if (request == ETS_FIELD_SET || job->primary_status != ETS_OK) {
        status = ets_begin(
            job, ets_trailer_get(job->slots.secondary, ETS_TRAILER_IMAGE_OK) == ETS_FIELD_SET,
            &claim);
    }
    if (status == ETS_OK) {
        return settle(job, swap(job, ets_shape_to_save(job), fresh));
    }
    if (ETS_SELF_UPDATE && status == ETS_ERR_UNFINISHED) {
        return status;
    }
    if (job->primary_status != ETS_OK && ets_transient(status)) {
        return status; /* a refusal would erase a sector of the only package that is left */
    }
    if (asked && ets_is_bootloader(&job->update.findings.fields)) {
        return ets_self_update_conclude(job, ETS_ACTION_REFUSED, &claim, status);
    }
    return asked ? ets_job_refuse(job, &claim, status) : ETS_OK;
}

static ets_status resume_swap(ets_job *job)
{
    ETS_TRY(ets_job_resume(job, ETS_PHASE_INSTALLING));

    /* Anything may have written the slots since the cut. The keystream must meet the old image and
     * nothing else, so the backup goes on only if its two halves still make that image. */
    const ets_status backup = ETS_OVERWRITE || job->state.journal.old_shape.body == 0
                                  ? ETS_ERR_BACKUP
                                  : ets_backup_check(job, ets_copy_saved(job));
    if (ets_transient(backup)) {
        return backup;
    }
    if (ETS_FORMAT_2) {
        ets_format_2_reset_links(job);
    }
    return swap(job, backup == ETS_OK ? job->state.journal.old_shape : (ets_shape){0}, false);
}

ets_status ets_install_resume(ets_job *job)
{
    return settle(job, resume_swap(job));
}
