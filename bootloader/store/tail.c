#include "store/tail.h"

#include <string.h>

#include "store/anchors.h"
#include "store/flash.h"

/* In the journal's copy an anchor has any alignment. */
uint32_t ets_stored_key_size(uint32_t offset)
{
    uint32_t size;

    memcpy(&size, (const uint8_t *)ets_port_state() + offset + offsetof(ets_new_anchor, key_size),
           sizeof size);
    return size;
}

uint32_t ets_stored_anchor_size(size_t key_size)
{
    return ets_round_up((uint32_t)(sizeof(ets_new_anchor) + key_size), sizeof(ets_record));
}

void ets_forget_place(ets_state *state, uint32_t place)
{
    ets_note *notes = state->notes;

    ets_history_forget(&state->history, 1U << place);
    notes[ETS_NOTE_NEW_VOUCHER].number &= ~(1U << place);
    notes[ETS_NOTE_OLD_VOUCHER].number &= ~(1U << place);
    notes[ETS_NOTE_FAILURES].failures.of_place[place] = 0;
    for (unsigned i = ETS_NOTE_ATTEMPTS; i < ETS_NOTE_ATTEMPTS + ETS_OPEN_ATTEMPTS_MAX; i++) {
        if (notes[i].number == place + 1) {
            notes[i].number = 0;
        }
    }
    state->next = ets_bank_size();
}

static uint32_t first_in_tail(const ets_state *state)
{
    return state->bank + ets_bank_size() - ets_tail_size(state) + ETS_LOG_END;
}

/* Only the main state has a tail, so this goes by the state's own note. */
static bool in_tail(const ets_state *state, uint32_t place)
{
    return state->notes[ETS_NOTE_PLACES].places.sponsor[place] != 0;
}

ets_status ets_anchors_locate(ets_state *state)
{
    uint32_t offset = first_in_tail(state);

    for (uint32_t place = 0; place < ETS_ANCHORS_MAX; place++) {
        state->anchor_at[place] = offset;
        if (in_tail(state, place)) {
            if (offset - state->bank > ets_bank_size() - sizeof(ets_new_anchor)) {
                return ETS_ERR_STATE;
            }
            offset += ets_stored_anchor_size(ets_stored_key_size(offset));
        }
    }
    return ETS_OK;
}

ets_status ets_anchors_put_tail(const ets_state *state, bool copy)
{
    uint32_t offset = first_in_tail(state);

    for (uint32_t place = 0; place < ETS_ANCHORS_MAX; place++) {
        if (in_tail(state, place)) {
            const uint32_t from = state->anchor_at[place];
            const uint32_t key_size = ets_stored_key_size(from);
            const uint32_t size = (uint32_t)sizeof(ets_new_anchor) + key_size;
            const ets_flash_source anchor = ets_flash_source_at(ETS_AREA_STATE, from, size);

            ETS_TRY(copy ? ets_flash_copy(ETS_AREA_STATE, offset, &anchor.source, 0, size)
                         : ets_flash_compare(ETS_AREA_STATE, offset,
                                             (const uint8_t *)ets_port_state() + from, size));
            offset += ets_stored_anchor_size(key_size);
        }
    }
    return ETS_OK;
}

void ets_anchors_follow_main(ets_state *state)
{
    const ets_places *places = &ets_places_note(state)->places;
    ets_note *known = &state->notes[ETS_NOTE_HOLDERS];

    ets_history_add(&state->history, 0, 0, state->main->history.revoked);
    for (uint32_t place = 0; place < ETS_ANCHORS_MAX; place++) {
        if (known->holders[place] != places->holders[place]) {
            known->holders[place] = places->holders[place];
            known->number = 1;
            state->last.signers &= (uint8_t) ~(1U << place); /* the next record may repeat it */
            ets_forget_place(state, place);
        }
    }
}
