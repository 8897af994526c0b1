#include "gate/new_anchors.h"

#include <string.h>

#include "gate/signers.h"
#include "store/flash.h"
#include "store/tail.h"

/* A bank's header and log, and an envelope without its signatures. */
#define ROOM_BESIDE_SIGNATURES 4096U

/* A provisioned key never comes back once it is revoked. One that goes with its sponsor is new
 * again, or a thief could spoil a rotation by adding the next key first. */
static bool is_known(const ets_state *state, const uint8_t kid[ETS_KID_SIZE],
                     ets_anchor_set revokes)
{
    const ets_identity *identity = ets_port_identity();
    ets_live_anchor anchor;

    for (unsigned i = 0; i < identity->anchor_count; i++) {
        if (memcmp(identity->anchors[i].kid, kid, ETS_KID_SIZE) == 0) {
            return true;
        }
    }
    const uint32_t place = ets_find_anchor(state, kid, &anchor);

    return place != ETS_ANCHORS_MAX && (revokes >> place & 1U) == 0;
}

/* What a bank must keep free, or a thief could fill it so that no release of the spares fitted. No
 * signature is over twice as long as its key. */
static uint32_t room_for_the_spares(void)
{
    const ets_identity *identity = ets_port_identity();
    uint32_t room = ROOM_BESIDE_SIGNATURES;
    const uint32_t quorum = ets_max(identity->threshold, 1U + (identity->needs_classical != 0));

    for (uint32_t i = identity->anchor_count - quorum; i < identity->anchor_count; i++) {
        room += 2 * identity->anchors[i].key_size + 64;
    }
    return room;
}

ets_status ets_judge_new_anchors(const ets_state *state, const ets_manifest *manifest,
                                 bool above_floor, ets_standing *standing)
{
    uint32_t room = room_for_the_spares() + ETS_LOG_END;
    uint32_t places = 0;
    uint32_t adds = 0;
    bool usable = true;

    for (uint32_t place = 0; place < ETS_ANCHORS_MAX; place++) {
        ets_live_anchor anchor;

        if ((standing->revokes >> place & 1U) == 0 && ets_anchor_at(state, place, &anchor)) {
            places++;
            room +=
                ets_sponsor(state, place) == 0 ? 0 : ets_stored_anchor_size(anchor.key.raw_size);
        }
    }
    for (uint32_t i = 0; i < manifest->new_anchor_count; i++) {
        const ets_new_anchor *anchor = &manifest->new_anchors[i];

        if (!is_known(state, anchor->kid, standing->revokes)) {
            adds |= 1U << i;
            places++;
            room += ets_stored_anchor_size(anchor->key_size);
            usable = usable && ets_signature_key_size(anchor->alg) == anchor->key_size;
        }
    }
    if (adds == 0) {
        return ETS_OK;
    }
    /* A release at the floor may have been confirmed before, and its keys revoked since. */
    if (!above_floor) {
        return ETS_ERR_ROLLBACK;
    }
    if (!usable || places > ETS_ANCHORS_MAX || room > ets_bank_size()) {
        return ETS_ERR_NEW_ANCHOR;
    }
    standing->adds = adds;
    standing->adds_at = manifest->new_anchors_at;
    return ETS_OK;
}
