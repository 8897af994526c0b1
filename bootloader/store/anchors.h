/* The device's anchors as they are now: those of the identity area that are not revoked, and those
 * that releases have added. Each has one of eight places. docs/keys.md gives the rules.
 *
 * `state` may be any image's; the anchors are those of its main state. */
#ifndef ETS_STORE_ANCHORS_H
#define ETS_STORE_ANCHORS_H

#include <stdbool.h>

#include "store/state.h"

typedef struct {
    const uint8_t *kid;
    ets_public_key key;
} ets_live_anchor;

/* What confirming a release does to the history and to the anchors. */
typedef struct {
    ets_anchor_set signers; /* those whose signatures count: their marks will rise */
    ets_anchor_set revokes; /* live anchors that it revokes, with all that they added */
    uint32_t authority;     /* the place of its post-quantum signer of the highest rank */
    uint32_t adds;          /* bit n: the manifest's nth anchor is new to the device */
    uint32_t adds_at;       /* the offset of the manifest's anchors in the TLV area */
    uint32_t unused;
} ets_standing;

static inline bool ets_is_post_quantum(int32_t alg)
{
    return alg != ETS_ALG_ECDSA_P256 && alg != ETS_ALG_ED25519;
}

static inline const ets_note *ets_places_note(const ets_state *state)
{
    return &ETS_MAIN_STATE(state)->notes[ETS_NOTE_PLACES];
}

/* 1 more than the place that added this one's anchor; 0 unless it was added. */
static inline uint32_t ets_sponsor(const ets_state *state, uint32_t place)
{
    return ETS_ADD_TRUST ? ets_places_note(state)->places.sponsor[place] : 0;
}

/* An anchor can revoke those of a lower rank. */
static inline uint32_t ets_rank(const ets_state *state, uint32_t place)
{
    return ETS_ADD_TRUST && ets_places_note(state)->number != 0
               ? ets_places_note(state)->places.rank[place]
               : place;
}

/* Has this place's anchor been revoked, with no other added there since? */
static inline bool ets_is_revoked(const ets_state *state, uint32_t place)
{
    return (state->history.revoked >> place & 1U) != 0 && ets_sponsor(state, place) == 0;
}

/* False if the place holds no live anchor. The identity area must have passed its check. */
bool ets_anchor_at(const ets_state *state, uint32_t place, ets_live_anchor *anchor);

/* `anchors`, with all that they added, and all that those added. */
ets_anchor_set ets_with_all_they_added(const ets_state *state, ets_anchor_set anchors);

/* Takes the added anchors that a release revokes out of `state`, and puts in those that it adds,
 * which must be in the journal's copy. The record that commits the release then starts a bank. */
void ets_anchors_change(ets_state *state, const ets_standing *standing);

#endif
