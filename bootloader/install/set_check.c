/* A set's gate: each package, and the dependencies among the images as they will be. */
#include "gate/needs.h"
#include "gate/signers.h"
#include "install/admit.h"
#include "install/primary.h"
#include "install/set.h"
#include "store/flash.h"
#include "store/trailer.h"

/* Not inlined, so that the package is off the stack while a primary slot is checked. */
__attribute__((noinline)) static ets_status gate_member(ets_job *job, ets_version *claim)
{
    ets_package package;

    if (job->state.last.phase == ETS_PHASE_INSTALLING) {
        *claim = job->state.last.version;
        return ets_job_gate_copy(job, &package);
    }
    if (ets_trailer_get(job->slots.secondary, ETS_TRAILER_MAGIC) != ETS_FIELD_SET) {
        return ETS_ERR_REQUEST;
    }
    ETS_TRY(ets_gate_update(job, &package, claim));
    return ets_is_bootloader(&job->update.findings.fields) ? ETS_ERR_TARGET : ETS_OK;
}

static ets_status describe(ets_set *set, uint32_t image, bool member, ets_future_image *future,
                           ets_version *claim)
{
    ets_job *job = set->job;
    const ets_findings *findings = member ? &job->update.findings : &job->primary.findings;

    ETS_TRY(ets_set_select(set, image));
    if (member) {
        ETS_TRY(gate_member(job, claim));
    } else if (job->primary_status != ETS_OK) {
        return ETS_OK;
    }
    *future = (ets_future_image){findings->standing.signers, findings->fields.header.version,
                                 findings->fields.needs};
    return ETS_OK;
}

ets_status ets_set_check(ets_set *set, ets_image_set members, uint32_t *culprit,
                         ets_version versions[ETS_IMAGES])
{
    ets_future_image images[ETS_IMAGES] = {0};
    ets_anchor_set revokes = 0;
    ets_status first_error = ETS_OK;

    /* It goes on after an error, so that each refusal has its version. */
    for (uint32_t image = 0; image < ETS_IMAGES; image++) {
        const bool member = ets_has(members, image);
        const ets_status status = describe(set, image, member, &images[image], &versions[image]);

        if (status != ETS_OK && first_error == ETS_OK) {
            first_error = status;
            *culprit = member ? image : ets_first_of(members);
        }
        if (image == 0 && member) {
            revokes = set->job->update.findings.standing.revokes;
        }
        images[image].signers = ets_signers_left(&set->job->state, images[image].signers, revokes);
    }
    ETS_TRY(first_error);
    return ets_check_needs(images, members, culprit);
}
