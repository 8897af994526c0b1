#include "install/set.h"

#include <string.h>

#include "install/admit.h"
#include "install/begin.h"
#include "install/install.h"
#include "install/log.h"
#include "install/primary.h"
#include "store/flash.h"
#include "store/trailer.h"

#define ALL_IMAGES ((1U << ETS_IMAGES) - 1)
#define NOBODY ETS_IMAGES

ets_status ets_set_load(ets_set *set, uint32_t image)
{
    ets_job *job = set->job;

    ets_job_close_keys(job);
    memset(job, 0, sizeof *job);
    job->slots = ETS_SLOTS_OF(image);
    job->primary_status = ETS_ERR_UNFINISHED;
    ets_log_target(image);
    ETS_TRY(ets_slots_check(job->slots));
    if (image == 0) {
        return ets_state_load(&job->state);
    }
    ETS_TRY(ets_state_load(&set->main));
    return ets_state_load_other(&job->state, image, &set->main);
}

ets_status ets_set_select(ets_set *set, uint32_t image)
{
    ETS_TRY(ets_set_load(set, image));
    if (!ets_job_in_swap(set->job) && ets_transient(ets_job_check_primary(set->job))) {
        return set->job->primary_status;
    }
    return ETS_OK;
}

ets_status ets_set_survey(ets_set *set)
{
    const ets_job *job = set->job;
    const ets_record *last = &job->state.last;

    memset(&set->installing, 0, sizeof *set - offsetof(ets_set, installing));
    for (uint32_t image = ETS_IMAGES; image-- > 0;) {
        const ets_image_set self = 1U << image;

        ETS_TRY(ets_set_load(set, image));
        if (last->phase == ETS_PHASE_IDLE) {
            const ets_field_state request =
                ets_trailer_get(job->slots.secondary, ETS_TRAILER_MAGIC);

            set->requested |= request == ETS_FIELD_SET || request == ETS_FIELD_DAMAGED ? self : 0;
            set->confirmed |= last->action == ETS_ACTION_CONFIRMED ? self : 0;
            set->kept |=
                last->action == ETS_ACTION_REFUSED && last->error == ETS_ERR_BACKUP ? self : 0;
            continue;
        }
        set->installing |= last->phase == ETS_PHASE_INSTALLING ? self : 0;
        set->on_trial |= last->phase == ETS_PHASE_TRIAL ? self : 0;
        set->reverting |= last->phase == ETS_PHASE_REVERTING ? self : 0;
        set->begun |= last->phase != ETS_PHASE_INSTALLING || last->step != 0 ? self : 0;
        set->note = job->state.notes[ETS_NOTE_SET].number | self;
    }
    return ETS_OK;
}

/* A set as it is being installed. */
typedef struct {
    ets_image_set members;
    bool permanent;
    uint32_t culprit; /* the member that has failed, if that is known */
    ets_version versions[ETS_IMAGES];
} set_install;

static bool is_alone(const set_install *install)
{
    return (install->members & (install->members - 1)) == 0;
}

static ets_status refuse(ets_set *set, const set_install *install, uint32_t image, ets_status error)
{
    ETS_TRY(ets_set_load(set, image));
    return ets_job_refuse(set->job,
                          ets_has(set->installing, image) ? &set->job->state.last.version
                                                          : &install->versions[image],
                          error);
}

/* Refuses the members that have not been swapped, and reverts the others. The culprit comes last:
 * after a cut it then fails again, and the rest are not taken for a smaller set. */
static ets_status abandon(ets_set *set, const set_install *install, ets_status error)
{
    ETS_TRY(ets_set_survey(set));
    const ets_image_set waiting =
        (set->installing | set->requested) & install->members & ~set->begun;

    for (uint32_t image = 0; image < ETS_IMAGES; image++) {
        if (ets_has(waiting, image) && image != install->culprit) {
            ETS_TRY(refuse(set, install, image, ETS_ERR_OTHER_IMAGE));
        }
    }
    if (ets_has(waiting, install->culprit)) {
        ETS_TRY(refuse(set, install, install->culprit, error));
    }
    return ets_set_end_trial(set, ETS_ERR_OTHER_IMAGE);
}

/* Opens every member's journal, which changes no primary slot. */
static ets_status begin_all(ets_set *set, set_install *install)
{
    ets_job *job = set->job;
    const ets_image_set requested = install->members & set->requested;

    if (install->members != (requested | set->installing)) {
        return ETS_ERR_OTHER_IMAGE;
    }
    ETS_TRY(ets_set_check(set, install->members, &install->culprit, install->versions));
    if (requested == 0) {
        return ETS_OK;
    }
    for (uint32_t image = 0; image < ETS_IMAGES; image++) {
        if (ets_has(requested, image)) {
            install->culprit = image;
            ETS_TRY(ets_set_select(set, image));
            job->set = install->members | (install->permanent ? ETS_SET_IS_PERMANENT : 0);
            /* Several go through a trial even so, since a later one may yet fail. */
            ETS_TRY(
                ets_begin(job, install->permanent && is_alone(install), &install->versions[image]));
        }
    }
    /* The secondary slots may have changed since the first check. The journals' copies cannot. */
    ETS_TRY(ets_set_survey(set));
    return ets_set_check(set, install->members, &install->culprit, install->versions);
}

static ets_status install_set(ets_set *set, set_install *install)
{
    ets_job *job = set->job;

    if (set->begun == 0) {
        const ets_status status = begin_all(set, install);

        if (status != ETS_OK) {
            /* ETS_ERR_UNFINISHED: stage 0 has an order. */
            return status == ETS_ERR_UNFINISHED ? status : abandon(set, install, status);
        }
    }
    install->culprit = NOBODY;
    if (install->members != (set->installing | set->on_trial)) {
        return abandon(set, install, ETS_ERR_OTHER_IMAGE);
    }
    for (uint32_t image = 0; image < ETS_IMAGES; image++) {
        if (ets_has(set->installing, image)) {
            ETS_TRY(ets_set_load(set, image));
            ETS_TRY(ets_install_resume(job));
            if (!is_alone(install) && job->state.last.phase != ETS_PHASE_TRIAL) {
                return abandon(set, install, ETS_ERR_OTHER_IMAGE);
            }
        }
    }
    return install->permanent && !is_alone(install) ? ets_set_end_trial(set, ETS_OK) : ETS_OK;
}

/* Does the application's secondary slot hold what claims to be a bootloader? */
__attribute__((noinline)) static bool bootloader_is_requested(ets_set *set)
{
    ets_package package;
    ets_version claim;

    if (!ETS_SELF_UPDATE || !ets_has(set->requested, 0)) {
        return false;
    }
    const ets_status status = ets_gate_update(set->job, &package, &claim);
    (void)status;
    return ets_is_bootloader(&set->job->update.findings.fields);
}

/* Writes each image's last record again, and leaves the job on the application. A record that a cut
 * left weak must not fade after the work on another image has relied on it. */
static ets_status make_firm(ets_set *set)
{
    for (uint32_t image = ETS_IMAGES; image-- > 0;) {
        ETS_TRY(ets_set_load(set, image));
        if (!ets_state_is_firm(&set->job->state)) { /* or a reset loop would wear the area */
            ETS_TRY(ets_state_save_notes(&set->job->state));
        }
    }
    return ETS_OK;
}

static ets_status work(ets_set *set)
{
    ets_job *job = set->job;
    set_install install = {.culprit = NOBODY};

    ETS_TRY(ets_set_survey(set));
    if ((set->installing | set->on_trial | set->reverting | set->requested) != 0) {
        ETS_TRY(make_firm(set));
    }
    if (set->installing != 0) {
        install.members = set->note & ALL_IMAGES;
        install.permanent = (set->note & ETS_SET_IS_PERMANENT) != 0;
        return install_set(set, &install);
    }
    if ((set->on_trial | set->reverting) != 0) {
        ETS_TRY(ets_set_end_trial(set, ETS_OK));
        ETS_TRY(ets_set_survey(set));
    }
    /* With no application, or with a new bootloader, the other images wait. */
    if (ets_job_check_primary(job) != ETS_OK || bootloader_is_requested(set)) {
        return ets_install_pending(job);
    }
    if (set->requested == 0) {
        return ETS_OK;
    }
    install.members = set->requested;
    install.permanent = ets_trailer_get(ETS_SLOTS_OF(ets_first_of(install.members)).secondary,
                                        ETS_TRAILER_IMAGE_OK) == ETS_FIELD_SET;
    return install_set(set, &install);
}

ets_status ets_set_work(ets_job *job)
{
    ets_set set = {.job = job};
    const ets_status status = work(&set);

    if (status == ETS_OK && job->state.image == 0 && job->primary_status == ETS_OK) {
        return ETS_OK;
    }
    /* Nothing runs while only some of a set's images are new. */
    const ets_status surveyed = ets_set_survey(&set);
    const ets_image_set settled = set.on_trial | set.confirmed | set.kept;

    if (status == ETS_ERR_UNFINISHED || ets_transient(surveyed) ||
        (set.installing | set.reverting) != 0 || (set.note & ALL_IMAGES & ~settled) != 0) {
        return ETS_ERR_UNFINISHED;
    }
    /* A damaged state area of another image stops updates, but not the application. */
    const ets_status selected = ets_set_select(&set, 0);

    return selected != ETS_OK || ets_job_in_swap(job) ? ETS_ERR_UNFINISHED : status;
}
