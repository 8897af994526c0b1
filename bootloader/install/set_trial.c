/* The end of a set's trial. */
#include "install/backup.h"
#include "install/set.h"
#include "install/trial.h"
#include "store/flash.h"
#include "store/trailer.h"

/* ETS_OK if the set is confirmed and whole, or else why not. A member that is idle already shows
 * what an earlier boot decided. */
static ets_status judge(ets_set *set)
{
    const ets_image_set members = set->note & ~ETS_SET_IS_PERMANENT;
    const ets_area first = ETS_SLOTS_OF(ets_first_of(members)).primary;
    const ets_field_state image_ok = ets_trailer_get(first, ETS_TRAILER_IMAGE_OK);

    if (image_ok != ETS_FIELD_SET && (set->note & (ETS_SET_IS_PERMANENT | set->confirmed)) == 0) {
        return image_ok == ETS_FIELD_UNKNOWN ? ETS_ERR_FLASH : ETS_ERR_NOT_CONFIRMED;
    }
    if ((members & ~(set->on_trial | set->confirmed)) != 0) {
        return ETS_ERR_OTHER_IMAGE;
    }
    for (uint32_t image = 0; image < ETS_IMAGES; image++) {
        if (ets_has(set->on_trial, image)) {
            ETS_TRY(ets_set_select(set, image));
            if (set->job->primary_status != ETS_OK) {
                return ETS_ERR_OTHER_IMAGE;
            }
        }
    }
    return ETS_OK;
}

static ets_status confirm(ets_set *set, uint32_t image)
{
    ETS_TRY(ets_set_select(set, image));
    ETS_TRY(ets_trial_confirm(set->job));
    /* Only for Zephyr's image management, so a failure does not matter. */
    const ets_status status = ets_trailer_set(set->job->slots.primary, ETS_TRAILER_IMAGE_OK);
    (void)status;
    return ETS_OK;
}

/* If one image of a set that is all new cannot go back, none does. */
static ets_status check_backups(ets_set *set)
{
    const ets_image_set members = set->note & ~ETS_SET_IS_PERMANENT;

    if ((members & set->kept) != 0 && (members & ~(set->on_trial | set->kept)) == 0) {
        return ETS_ERR_BACKUP;
    }
    if (members != set->on_trial || (members & (members - 1)) == 0) {
        return ETS_OK;
    }
    for (uint32_t image = 0; image < ETS_IMAGES; image++) {
        if (ets_has(members, image)) {
            ETS_TRY(ets_set_load(set, image));
            ETS_TRY(ets_job_unlock(set->job, ETS_PHASE_TRIAL));
            if (set->job->state.journal.old_shape.body != 0) {
                ETS_TRY(ets_backup_check(set->job, UINT32_MAX));
            }
        }
    }
    return ETS_OK;
}

static ets_status revert(ets_set *set, uint32_t image, ets_status why, ets_status backups)
{
    ets_job *job = set->job;

    ETS_TRY(ets_set_select(set, image));
    if (ets_has(set->reverting, image)) {
        return ets_revert_resume(job);
    }
    /* An application that would not run is worse than a mixed set. */
    return backups == ETS_OK || job->primary_status != ETS_OK
               ? ets_trial_revert(job, why)
               : ets_trial_give_up(job, ETS_ERR_BACKUP);
}

ets_status ets_set_end_trial(ets_set *set, ets_status why)
{
    ETS_TRY(ets_set_survey(set));
    const ets_image_set open = set->on_trial | set->reverting;

    if (open == 0) {
        return ETS_OK;
    }
    why = why == ETS_OK ? judge(set) : why;
    const ets_status backups = why == ETS_OK || ets_transient(why) ? why : check_backups(set);

    if (ets_transient(backups)) {
        return backups;
    }
    for (uint32_t image = ETS_IMAGES; image-- > 0;) {
        if (ets_has(open, image)) {
            ETS_TRY(why == ETS_OK ? confirm(set, image) : revert(set, image, why, backups));
        }
    }
    return ETS_OK;
}
