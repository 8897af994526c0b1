/* The application's side: it reads the state area, and writes only the trailers. */
#include "ets/app.h"

#include <string.h>

#include "store/flash.h"
#include "store/layout.h"
#include "store/slots.h"
#include "store/state.h"
#include "store/trailer.h"

uint32_t ets_update_offset(void)
{
    return ets_slots_update_offset(ETS_APPLICATION_SLOTS);
}

uint32_t ets_update_limit(void)
{
    return ets_slots_limit(ETS_APPLICATION_SLOTS);
}

ets_status ets_last_outcome(ets_outcome *outcome)
{
    ets_state state;

    ETS_TRY(ets_state_load(&state));
    *outcome = (ets_outcome){(ets_action)state.last.action, ets_record_error(&state.last),
                             state.last.version};
    return ETS_OK;
}

bool ets_last_receipt(ets_receipt *receipt)
{
    ets_state state;
    const ets_note *note = &state.notes[ETS_NOTE_RECEIPTS];

    if (ets_state_load(&state) != ETS_OK) {
        return false;
    }
    /* The bootloader notes "installed" and "confirmed" together, at the install. */
    const ets_action noted = state.last.action == ETS_ACTION_CONFIRMED
                                 ? ETS_ACTION_INSTALLED
                                 : (ets_action)state.last.action;
    const bool confirmed = noted == ETS_ACTION_INSTALLED && !ets_on_trial();

    receipt->action = confirmed ? ETS_ACTION_CONFIRMED : noted;
    memcpy(receipt->token, &note->value[confirmed ? sizeof receipt->token : 0],
           sizeof receipt->token);
    return note->number != 0 && note->number == (uint32_t)noted;
}

bool ets_on_trial(void)
{
    ets_state state;

    /* If the state cannot be read, say yes, so that the caller leaves the backup alone. */
    return ets_trailer_get(ETS_AREA_PRIMARY, ETS_TRAILER_IMAGE_OK) != ETS_FIELD_SET &&
           (ets_state_load(&state) != ETS_OK || state.last.phase == ETS_PHASE_TRIAL);
}

ets_status ets_confirm(void)
{
    /* A factory image has no trailer, and needs none. */
    if (ets_trailer_get(ETS_AREA_PRIMARY, ETS_TRAILER_MAGIC) == ETS_FIELD_BLANK) {
        return ETS_OK;
    }
    return ets_trailer_set(ETS_AREA_PRIMARY, ETS_TRAILER_IMAGE_OK);
}

ets_status ets_request_update(bool permanent)
{
    if (ets_on_trial()) {
        return ETS_ERR_ON_TRIAL;
    }
    if (permanent) {
        ETS_TRY(ets_trailer_set(ETS_AREA_SECONDARY, ETS_TRAILER_IMAGE_OK));
    } else if (ets_trailer_get(ETS_AREA_SECONDARY, ETS_TRAILER_IMAGE_OK) == ETS_FIELD_SET) {
        return ETS_ERR_REQUEST; /* left by an earlier request, it would make this one permanent */
    }
    return ets_trailer_set(ETS_AREA_SECONDARY, ETS_TRAILER_MAGIC);
}

bool ets_can_request_update(void)
{
    const uint32_t end = ets_extent_of(ETS_AREA_SECONDARY)->size;

    return ets_flash_check_blank(ETS_AREA_SECONDARY, end - ETS_TRAILER_ROOM, ETS_TRAILER_ROOM) ==
           ETS_OK;
}
