#include "store/anchors.h"

#include <string.h>

#include "store/flash.h"

#define LOG_END ((uint32_t)sizeof(ets_record)) /* the erased bytes that start the tail */

static const uint8_t *stored_anchor(uint32_t offset)
{
    return (const uint8_t *)ets_port_state() + offset;
}

/* In the journal's copy an anchor has any alignment. */
static uint32_t key_size_at(uint32_t offset)
{
    uint32_t size;

    memcpy(&size, stored_anchor(offset) + offsetof(ets_new_anchor, key_size), sizeof size);
    return size;
}

bool ets_anchor_at(const ets_state *state, uint32_t place, ets_live_anchor *anchor)
{
    const ets_identity *identity = ets_port_identity();

    if (ets_sponsor(state, place) != 0) {
        const uint32_t offset = ETS_MAIN_STATE(state)->anchor_at[place];
        const uint8_t *stored = stored_anchor(offset);

        anchor->kid = stored + offsetof(ets_new_anchor, kid);
        anchor->key = (ets_public_key){.raw = stored + sizeof(ets_new_anchor),
                                       .raw_size = key_size_at(offset)};
        memcpy(&anchor->key.alg, stored, sizeof anchor->key.alg);
        return true;
    }
    if (place >= identity->anchor_count || ets_is_revoked(state, place)) {
        return false;
    }
    anchor->kid = identity->anchors[place].kid;
    anchor->key = ets_anchor_key(identity, &identity->anchors[place]);
    return true;
}

ets_anchor_set ets_with_all_they_added(const ets_state *state, ets_anchor_set anchors)
{
    for (uint32_t i = 0; i < ETS_ANCHORS_MAX * ETS_ANCHORS_MAX; i++) {
        const uint32_t place = i % ETS_ANCHORS_MAX;

        anchors |= (anchors << 1 >> ets_sponsor(state, place) & 1U) << place;
    }
    return anchors;
}

uint32_t ets_stored_anchor_size(size_t key_size)
{
    return ets_round_up((uint32_t)(sizeof(ets_new_anchor) + key_size), sizeof(ets_record));
}

/* Nothing that was known of a place's last holder holds for the next. Only a new bank can lower a
 * mark. */
static void forget(ets_state *state, uint32_t place)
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

static void rank_before(uint8_t rank[ETS_ANCHORS_MAX], uint32_t place, uint32_t other)
{
    const uint8_t from = rank[place];
    const uint8_t to = (uint8_t)(rank[other] - (rank[other] > from));

    for (uint32_t i = 0; i < ETS_ANCHORS_MAX; i++) {
        rank[i] = (uint8_t)(rank[i] - (rank[i] > from));
        rank[i] = (uint8_t)(rank[i] + (rank[i] >= to));
    }
    rank[place] = to;
}

void ets_anchors_change(ets_state *state, const ets_standing *standing)
{
    ets_note *note = &state->notes[ETS_NOTE_PLACES];
    ets_places *places = &note->places;
    uint32_t offset =
        state->bank + (uint32_t)sizeof(ets_bank_header) + ETS_HEADER_SIZE + standing->adds_at;
    uint32_t adds = standing->adds;
    uint32_t tail = LOG_END;

    if (note->number == 0 && adds == 0) {
        return;
    }
    for (uint32_t place = 0; place < ETS_ANCHORS_MAX; place++) {
        places->rank[place] = (uint8_t)ets_rank(state, place);
    }
    for (uint32_t place = 0; place < ETS_ANCHORS_MAX; place++) {
        ets_live_anchor anchor;

        if ((standing->revokes >> place & 1U) != 0 || !ets_anchor_at(state, place, &anchor)) {
            if (places->sponsor[place] != 0) {
                places->sponsor[place] = 0;
                state->next = ets_bank_size();
            }
            /* The next anchor that the release adds, if there is one, takes this place. */
            for (bool taken = false; adds != 0 && !taken; adds >>= 1) {
                taken = (adds & 1U) != 0;
                state->anchor_at[place] = offset;
                offset += (uint32_t)sizeof(ets_new_anchor) + key_size_at(offset);
                if (taken) {
                    forget(state, place);
                    rank_before(places->rank, place, standing->authority);
                    places->sponsor[place] = (uint8_t)(standing->authority + 1);
                    places->holders[place]++;
                }
            }
        }
        if (places->sponsor[place] != 0) {
            tail += ets_stored_anchor_size(key_size_at(state->anchor_at[place]));
        }
    }
    note->number = tail;
}

static uint32_t first_in_tail(const ets_state *state)
{
    return state->bank + ets_bank_size() - ets_tail_size(state) + LOG_END;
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
            offset += ets_stored_anchor_size(key_size_at(offset));
        }
    }
    return ETS_OK;
}

ets_status ets_anchors_write_tail(const ets_state *state)
{
    uint32_t offset = first_in_tail(state);

    for (uint32_t place = 0; place < ETS_ANCHORS_MAX; place++) {
        if (in_tail(state, place)) {
            const uint32_t key_size = key_size_at(state->anchor_at[place]);
            const ets_flash_source anchor =
                ets_flash_source_at(ETS_AREA_STATE, state->anchor_at[place],
                                    (uint32_t)sizeof(ets_new_anchor) + key_size);

            ETS_TRY(ets_flash_copy(ETS_AREA_STATE, offset, &anchor.source, 0, anchor.source.limit));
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
            forget(state, place);
        }
    }
}
