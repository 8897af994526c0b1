#include "ets/boot.h"

#include <string.h>

#include "crypto/secure.h"
#include "install/install.h"
#include "install/log.h"
#include "install/primary.h"
#include "install/records.h"
#include "install/self_update.h"
#include "install/set.h"
#include "install/trial.h"
#include "kem/first_boot.h"
#include "store/flash.h"
#include "store/slots.h"

/* Ends the swap or the trial that an earlier boot began, if any. */
static ets_status finish_open_work(ets_job *job)
{
    switch (job->state.last.phase) {
    case ETS_PHASE_IDLE:
        return ETS_OK;
    case ETS_PHASE_INSTALLING:
        return ets_install_resume(job);
    case ETS_PHASE_TRIAL:
        return ets_trial_end(job);
    case ETS_PHASE_REVERTING:
        return ets_revert_resume(job);
    default:
        return ETS_ERR_STATE;
    }
}

/* With one image: ends what was begun, and installs what is requested. */
static ets_status work(ets_job *job)
{
    if (!ets_job_in_swap(job)) {
        ets_job_check_primary(job);
    }
    ETS_TRY(finish_open_work(job));
    return job->state.last.phase == ETS_PHASE_IDLE ? ets_install_pending(job) : ETS_OK;
}

static ets_status load(ets_job *job)
{
    ETS_TRY(ets_slots_check(job->slots));
    return ets_state_load(&job->state);
}

/* A device that cannot make its key now still boots, and takes no update until it has one. */
static void make_key_once(void)
{
    const ets_status status = ETS_KEY_ON_DEVICE ? ets_make_key_once() : ETS_OK;

    if (status != ETS_OK) {
        ets_log(ETS_LOG_POSTPONED, NULL, status);
    }
}

/* The whole boot. */
static ets_status run(ets_job *job)
{
    const ets_status loaded = load(job);

    if (ETS_SELF_UPDATE && ets_self_update_resume(job, loaded) == ETS_ERR_UNFINISHED) {
        return ETS_ERR_UNFINISHED;
    }
    ETS_TRY(loaded);
    make_key_once();
    const ets_status status = ETS_IMAGES > 1 ? ets_set_work(job) : work(job);

    /* Stage 0 has work to do, or a set is only partly in place. */
    if ((ETS_SELF_UPDATE || ETS_IMAGES > 1) && status == ETS_ERR_UNFINISHED) {
        return status;
    }

    /* Work that could not be done waits for the next boot. A good image runs meanwhile, unless
     * that work is a swap. */
    if (status != ETS_OK) {
        ets_log(ETS_LOG_POSTPONED, NULL, status);
    }
    if (ets_job_in_swap(job) || (job->primary_status != ETS_OK && ets_transient(status))) {
        return ETS_ERR_UNFINISHED;
    }
    /* A fault could have turned a later erase on the image, so its check must come last. */
    if (job->primary_status == ETS_OK && job->primary_checked_at != ets_flash_changes()) {
        return ets_job_check_primary(job) == ETS_OK ? ETS_OK : ETS_ERR_FAULT;
    }
    return job->primary_status;
}

ets_status ets_boot(ets_image *image)
{
    ets_job job = {.slots = ETS_APPLICATION_SLOTS, .primary_status = ETS_ERR_UNFINISHED};

    if (ETS_FEATURES != 1) {
        __asm__ volatile("" : : "r"(&ets_features)); /* so that the linker keeps it */
    }
    memset(image, 0, sizeof *image);
    const ets_status status = run(&job);
    ets_job_close_keys(&job);

    if (ETS_SELF_UPDATE || ETS_IMAGES > 1) {
        ets_log_target(0);
    }
    if (ETS_SELF_UPDATE && status == ETS_ERR_UNFINISHED) {
        ets_log(ETS_LOG_RESTARTING, NULL, ETS_OK);
        return status;
    }
    if (status != ETS_OK) {
        ets_log(ETS_LOG_NO_IMAGE, NULL, status);
        return ets_transient(status) ? ETS_ERR_UNFINISHED : status;
    }
    const ets_fields *fields = &job.primary.findings.fields;
    if (ETS_IMAGES > 1) {
        ETS_RECHECK(fields->target, 0);
    }
    *image = (ets_image){fields->shape.header, fields->shape.body, fields->header.version,
                         job.primary.seal};
    ets_log(ETS_LOG_BOOTING, &image->version, ETS_OK);
    return ets_image_approved(image);
}

ets_status ets_image_approved(const ets_image *image)
{
    return ets_recheck(image->seal, ETS_SEAL(ETS_FOR_BOOT));
}
