/* The application's side: it reads the state areas, and writes only the trailers. */
#include "ets/app.h"

#include <string.h>

#include "store/flash.h"
#include "store/layout.h"
#include "store/trailer.h"
#include "target.h"

bool ets_has_target(uint32_t target)
{
    return target < ETS_IMAGES || (ETS_SELF_UPDATE && target == ETS_TARGET_BOOTLOADER);
}

ets_status ets_target_load(ets_target_state *state, uint32_t target)
{
    if (!ets_has_target(target)) {
        return ETS_ERR_TARGET;
    }
    if (ETS_IMAGES == 1 || ets_image_of(target) == 0) {
        return ets_state_load(&state->own);
    }
    ETS_TRY(ets_state_load(state->main));
    return ets_state_load_other(&state->own, target, state->main);
}

static ets_status read_state(ets_state *state, uint32_t target)
{
    return ets_has_target(target) ? ets_state_read(state, ets_image_of(target)) : ETS_ERR_TARGET;
}

uint32_t ets_update_offset_of(uint32_t target)
{
    return ets_has_target(target) ? ets_slots_update_offset(ETS_SLOTS_OF(ets_image_of(target))) : 0;
}

uint32_t ets_update_limit_of(uint32_t target)
{
    return ets_has_target(target) ? ets_slots_limit(ETS_SLOTS_OF(ets_image_of(target))) : 0;
}

ets_status ets_last_outcome_of(uint32_t target, ets_outcome *outcome)
{
    ets_state state;
    const ets_record *last = &state.last;

    ETS_TRY(read_state(&state, target));
    *outcome = (ets_outcome){(ets_action)last->action, ets_record_error(last), last->version};
    if (ETS_SELF_UPDATE && target == ETS_TARGET_BOOTLOADER) {
        const ets_bootloader_note *note = &state.notes[ETS_NOTE_BOOTLOADER].bootloader;

        *outcome = (ets_outcome){(ets_action)note->action,
                                 note->error == 0 ? ETS_OK : (ets_status)note->error,
                                 note->outcome_version};
    }
    return ETS_OK;
}

ets_status ets_bootloader_version(ets_version *version)
{
    ets_state state;

    ETS_TRY(read_state(&state, ETS_TARGET_BOOTLOADER));
    *version = state.notes[ETS_NOTE_BOOTLOADER].bootloader.version;
    /* A device that was provisioned without a stage 0 has no such note. */
    return state.notes[ETS_NOTE_BOOTLOADER].number != 0 ? ETS_OK : ETS_ERR_TARGET;
}

bool ets_last_receipt_of(uint32_t target, ets_receipt *receipt)
{
    ets_state state;
    const ets_note *note = &state.notes[ETS_NOTE_RECEIPTS];
    const ets_record *last = &state.last;

    if (target >= ETS_IMAGES || read_state(&state, target) != ETS_OK) {
        return false;
    }
    /* The bootloader notes "installed" and "confirmed" together, at the install. */
    const ets_action noted =
        last->action == ETS_ACTION_CONFIRMED ? ETS_ACTION_INSTALLED : (ets_action)last->action;
    const bool confirmed =
        noted == ETS_ACTION_INSTALLED && (last->phase != ETS_PHASE_TRIAL || !ets_on_trial());

    receipt->action = confirmed ? ETS_ACTION_CONFIRMED : noted;
    memcpy(receipt->token, &note->value[confirmed ? sizeof receipt->token : 0],
           sizeof receipt->token);
    return note->number != 0 && note->number == (uint32_t)noted;
}

/* If the state cannot be read it says yes, so that the caller leaves the backup alone. But the
 * application does run beside another image whose state is lost for good, and that is no trial. */
static bool may_be_on_trial(uint32_t image)
{
    ets_state state;
    const ets_status status = read_state(&state, image);

    return status == ETS_OK ? state.last.phase == ETS_PHASE_TRIAL
                            : ETS_IMAGES == 1 || image == 0 || ets_transient(status);
}

/* The image whose trailer confirms the set that is on trial. The application, if none is. */
static uint32_t first_of_set(void)
{
    for (uint32_t image = 0; ETS_IMAGES > 1 && image < ETS_IMAGES; image++) {
        if (may_be_on_trial(image)) {
            return image;
        }
    }
    return 0;
}

bool ets_on_trial(void)
{
    const uint32_t image = first_of_set();

    return ets_trailer_get(ETS_SLOTS_OF(image).primary, ETS_TRAILER_IMAGE_OK) != ETS_FIELD_SET &&
           may_be_on_trial(image);
}

ets_status ets_confirm(void)
{
    const uint32_t image = first_of_set();
    const ets_area primary = ETS_SLOTS_OF(image).primary;

    /* A factory image has no trailer, and needs none. */
    if (ets_trailer_get(primary, ETS_TRAILER_MAGIC) == ETS_FIELD_BLANK) {
        return ETS_OK;
    }
    return ets_trailer_set(primary, ETS_TRAILER_IMAGE_OK);
}

ets_status ets_request_update_of(uint32_t target, bool permanent)
{
    const ets_area secondary = ETS_SLOTS_OF(ets_image_of(target)).secondary;

    if (!ets_has_target(target)) {
        return ETS_ERR_TARGET;
    }
    if (ets_on_trial()) {
        return ETS_ERR_ON_TRIAL;
    }
    if (permanent) {
        ETS_TRY(ets_trailer_set(secondary, ETS_TRAILER_IMAGE_OK));
    } else if (ets_trailer_get(secondary, ETS_TRAILER_IMAGE_OK) == ETS_FIELD_SET) {
        return ETS_ERR_REQUEST; /* left by an earlier request, it would make this one permanent */
    }
    return ets_trailer_set(secondary, ETS_TRAILER_MAGIC);
}

bool ets_can_request_update_of(uint32_t target)
{
    const ets_area secondary = ETS_SLOTS_OF(ets_image_of(target)).secondary;
    const uint32_t trailer = ets_extent_of(secondary)->size - ETS_TRAILER_ROOM;

    return ets_has_target(target) &&
           ets_flash_check_blank(secondary, trailer, ETS_TRAILER_ROOM) == ETS_OK;
}

uint32_t ets_update_offset(void)
{
    return ets_update_offset_of(0);
}

uint32_t ets_update_limit(void)
{
    return ets_update_limit_of(0);
}

ets_status ets_last_outcome(ets_outcome *outcome)
{
    return ets_last_outcome_of(0, outcome);
}

bool ets_last_receipt(ets_receipt *receipt)
{
    return ets_last_receipt_of(0, receipt);
}

ets_status ets_request_update(bool permanent)
{
    return ets_request_update_of(0, permanent);
}

bool ets_can_request_update(void)
{
    return ets_can_request_update_of(0);
}
