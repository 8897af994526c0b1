/* What an application can learn of the images that are installed, and of the anchors. */
#include <string.h>

#include "gate/gate.h"
#include "store/budget.h"
#include "store/flash.h"
#include "store/tail.h"
#include "target.h"

static ets_status commit_trial(ets_state *state, ets_package *scratch)
{
    const ets_state_source copy = ets_state_copy(state);
    ets_findings running;

    if (state->last.phase != ETS_PHASE_TRIAL) {
        return ETS_OK;
    }
    ETS_TRY(ets_gate_preview(&running, scratch, &copy.source, state));
    if (ETS_ADD_TRUST) {
        ets_anchors_change(state, &running.standing);
    }
    ets_history_add(&state->history, running.fields.sequence, running.standing.signers,
                    running.standing.revokes);
    return ETS_OK;
}

/* In the bootloader's order: the application's changes to the anchors come last. */
ets_status ets_target_foresee(ets_target_state *state, uint32_t target, ets_package *scratch)
{
    ETS_TRY(ets_target_load(state, target));
    ETS_TRY(commit_trial(&state->own, scratch));
    if (ets_image_of(target) != 0) {
        ETS_TRY(commit_trial(state->main, scratch));
        ets_anchors_follow_main(&state->own);
    }
    return ETS_OK;
}

ets_status ets_get_anchor(uint32_t place, ets_anchor_info *anchor)
{
    ets_target_state state;
    ets_package scratch;
    ets_live_anchor live;

    ETS_TRY(ets_identity_check(ets_port_identity()));
    ETS_TRY(ets_on_trial() ? ets_target_load(&state, 0) : ets_target_foresee(&state, 0, &scratch));
    if (place >= ETS_ANCHOR_PLACES || !ets_anchor_at(&state.own, place, &live)) {
        return ETS_ERR_UNTRUSTED;
    }
    memcpy(anchor->kid, live.kid, sizeof anchor->kid);
    anchor->algorithm = live.key.alg;
    anchor->rank = (uint8_t)ets_rank(&state.own, place);
    anchor->added = ets_sponsor(&state.own, place) != 0;
    anchor->failures_left =
        (uint8_t)(ETS_BUDGET != 0 ? ets_budget_left(&state.own, place) : UINT8_MAX);
    return ETS_OK;
}

uint8_t ets_failures_left(void)
{
    ets_state state;
    uint32_t least = UINT8_MAX;

    if (ETS_BUDGET == 0 || ets_identity_check(ets_port_identity()) != ETS_OK ||
        ets_state_read(&state, 0) != ETS_OK) {
        return UINT8_MAX;
    }
    for (uint32_t place = 0; place < ETS_ANCHOR_PLACES; place++) {
        ets_live_anchor live;

        if (ets_anchor_at(&state, place, &live)) {
            least = ets_min(least, ets_budget_left(&state, place));
        }
    }
    return (uint8_t)least;
}

static ets_flash_source primary_of(uint32_t image)
{
    return ets_flash_source_at(ETS_SLOTS_OF(image).primary, 0, ets_update_limit_of(image));
}

ets_status ets_check_image(uint32_t image, ets_installed_image *found)
{
    if (image >= ETS_IMAGES) {
        return ETS_ERR_TARGET;
    }
    const ets_flash_source primary = primary_of(image);
    const ets_gate_request request = {{&primary.source, NULL}, ETS_FOR_BOOT, NULL};
    ets_target_state state;
    ets_package package;
    ets_verdict verdict;
    const ets_fields *fields = &verdict.findings.fields;

    ETS_TRY(ets_target_load(&state, image));
    ETS_TRY(ets_gate(&verdict, &package, &request, &state.own));
    *found =
        (ets_installed_image){fields->header.version, fields->shape.header, fields->shape.body};
    return ETS_OK;
}

/* The bootloader's digest is not kept, so for that this is always false: go by its version. */
bool ets_is_running_as(uint32_t target, const uint8_t image_digest[32])
{
    const ets_flash_source primary = primary_of(ets_image_of(target));
    uint8_t stated[ETS_SHA256_SIZE];

    return target < ETS_IMAGES && ets_package_stated_digest(stated, &primary.source) == ETS_OK &&
           memcmp(stated, image_digest, sizeof stated) == 0;
}

bool ets_is_running(const uint8_t image_digest[32])
{
    return ets_is_running_as(0, image_digest);
}
