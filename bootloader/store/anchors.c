#include "store/anchors.h"

#include <string.h>

#include "store/tail.h"

bool ets_anchor_at(const ets_state *state, uint32_t place, ets_live_anchor *anchor)
{
    const ets_identity *identity = ets_port_identity();

    if (ets_sponsor(state, place) != 0) {
        const uint32_t offset = ETS_MAIN_STATE(state)->anchor_at[place];
        const uint8_t *stored = (const uint8_t *)ets_port_state() + offset;

        anchor->kid = stored + offsetof(ets_new_anchor, kid);
        anchor->key = (ets_public_key){.raw = stored + sizeof(ets_new_anchor),
                                       .raw_size = ets_stored_key_size(offset)};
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
    uint32_t tail = ETS_LOG_END;
    uint32_t lowest = standing->authority;

    if (note->number == 0 && adds == 0) {
        return;
    }
    for (uint32_t place = 0; place < ETS_ANCHORS_MAX; place++) {
        places->rank[place] = (uint8_t)ets_rank(state, place);
        /* New anchors rank below every signer, so that their thief can revoke none of those. */
        if ((standing->signers >> place & 1U) != 0 &&
            ets_rank(state, place) < ets_rank(state, lowest)) {
            lowest = place;
        }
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
                offset += (uint32_t)sizeof(ets_new_anchor) + ets_stored_key_size(offset);
                if (taken) {
                    ets_forget_place(state, place);
                    rank_before(places->rank, place, lowest);
                    places->sponsor[place] = (uint8_t)(standing->authority + 1);
                    places->holders[place]++;
                }
            }
        }
        if (places->sponsor[place] != 0) {
            tail += ets_stored_anchor_size(ets_stored_key_size(state->anchor_at[place]));
        }
    }
    note->number = tail;
}
