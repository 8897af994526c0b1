/* Whether a set's dependencies will hold, before it is requested. */
#include "gate/needs.h"
#include "gate/signers.h"
#include "store/flash.h"
#include "target.h"

/* The stored update of a member, or else the image that stays. */
static ets_status foresee(ets_future_image *future, uint32_t image, bool member,
                          ets_anchor_set *revokes)
{
    const ets_slots slots = ETS_SLOTS_OF(image);
    const ets_flash_source slot =
        ets_flash_source_at(member ? slots.secondary : slots.primary,
                            member ? ets_update_offset_of(image) : 0, ets_update_limit_of(image));
    const ets_gate_request request = {{&slot.source, NULL}, ETS_FOR_BOOT, NULL};
    ets_target_state state;
    ets_package package;
    ets_verdict verdict;
    const ets_findings *found = &verdict.findings;

    ETS_TRY(ets_target_foresee(&state, image, &package));
    if (member) {
        ETS_TRY(ets_gate_preview(&verdict.findings, &package, &slot.source, &state.own));
    } else if (ets_gate(&verdict, &package, &request, &state.own) != ETS_OK) {
        return ETS_OK;
    }
    if (image == 0 && member) {
        *revokes = found->standing.revokes;
    }
    *future = (ets_future_image){ets_signers_left(&state.own, found->standing.signers, *revokes),
                                 found->fields.header.version, found->fields.needs};
    return ETS_OK;
}

ets_status ets_check_dependencies(uint32_t members)
{
    ets_future_image images[ETS_IMAGES] = {0};
    ets_anchor_set revokes = 0;
    uint32_t culprit;

    if (members >> ETS_IMAGES != 0) {
        return ETS_ERR_TARGET;
    }
    for (uint32_t image = 0; image < ETS_IMAGES; image++) {
        ETS_TRY(foresee(&images[image], image, (members >> image & 1) != 0, &revokes));
    }
    return ets_check_needs(images, members, &culprit);
}
