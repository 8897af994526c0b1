#include "gate/signers.h"

#include <string.h>

#include "crypto/secure.h"
#include "ets/config.h"
#include "ets/port.h"
#include "gate/new_anchors.h"

#define NOBODY ETS_ANCHORS_MAX

uint32_t ets_find_anchor(const ets_state *state, const uint8_t kid[ETS_KID_SIZE],
                         ets_live_anchor *anchor)
{
    uint32_t place = 0;

    while (place < NOBODY &&
           !(ets_anchor_at(state, place, anchor) && memcmp(anchor->kid, kid, ETS_KID_SIZE) == 0)) {
        place++;
    }
    return place;
}

/* A new bootloader may have dropped an anchor's algorithm. */
static bool can_verify(const ets_live_anchor *anchor)
{
    return !ETS_SELF_UPDATE || ets_signature_key_size(anchor->key.alg) != 0;
}

/* Did an install see this anchor's signature on this manifest verify? */
static bool vouched_for(const ets_state *state, const ets_signature *signature, uint32_t place)
{
    const uint8_t *digest = &signature->message[signature->message_size - ETS_SHA256_SIZE];

    for (unsigned i = ETS_NOTE_NEW_VOUCHER; i <= ETS_NOTE_OLD_VOUCHER; i++) {
        const ets_note *voucher = &state->notes[i];

        if ((voucher->number >> place & 1U) != 0 &&
            memcmp(voucher->value, digest, ETS_SHA256_SIZE) == 0) {
            return true;
        }
    }
    return false;
}

ets_status ets_tally_signature(void *tally, const ets_signature *signature)
{
    ets_tally *self = tally;
    ets_live_anchor anchor;
    const uint32_t place = ets_find_anchor(self->state, signature->kid, &anchor);

    if (place == NOBODY || !can_verify(&anchor)) {
        return ETS_OK;
    }
    ets_status status = signature->alg == anchor.key.alg ? ETS_OK : ETS_ERR_SIGNATURE;

    if (status == ETS_OK &&
        (!ETS_QUICK_BOOT || self->incoming || !vouched_for(self->state, signature, place))) {
        ets_port_feed_watchdog();
        status = ets_signature_verify(&anchor.key, signature->message, signature->message_size,
                                      signature->bytes, signature->size);
    }
    if (status == ETS_OK) {
        self->verified |= 1U << place;
    }
    /* An image may have been installed before this key was added, when anyone could append a
     * signature in its name. */
    return !self->incoming && ets_sponsor(self->state, place) != 0 ? ETS_OK : status;
}

/* Some live anchors, as the policy sees them. */
typedef struct {
    uint32_t count;
    bool classical;
    uint32_t highest; /* the post-quantum one of the highest rank, or NOBODY */
} census;

static census census_of(const ets_state *state, ets_anchor_set anchors)
{
    census found = {0, false, NOBODY};

    for (uint32_t place = 0; place < ETS_ANCHORS_MAX; place++) {
        ets_live_anchor anchor;

        if ((anchors >> place & 1U) == 0 || !ets_anchor_at(state, place, &anchor) ||
            !can_verify(&anchor)) {
            continue;
        }
        found.count++;
        if (!ets_is_post_quantum(anchor.key.alg)) {
            found.classical = true;
        } else if (!ETS_ADD_TRUST || found.highest == NOBODY ||
                   ets_rank(state, place) > ets_rank(state, found.highest)) {
            found.highest = place;
        }
    }
    return found;
}

static bool meets_policy(const census *signers, const ets_identity *identity)
{
    return signers->count >= identity->threshold && signers->highest != NOBODY &&
           (!identity->needs_classical || signers->classical);
}

ets_anchor_set ets_signers_left(const ets_state *state, ets_anchor_set signers,
                                ets_anchor_set revokes)
{
    if (ETS_IMAGES == 1) { /* the gate has judged the only image with its own revocations */
        return signers;
    }
    const census left = census_of(state, signers & ~revokes);

    return meets_policy(&left, ets_port_identity()) ? signers & ~revokes : 0;
}

static ets_status check_signers(const ets_state *state, ets_standing *standing)
{
    const ets_identity *identity = ets_port_identity();
    const census signers = census_of(state, standing->signers);

    /* So a stolen everyday key cannot revoke the spare. */
    for (uint32_t place = 0; place < ETS_ANCHORS_MAX; place++) {
        if ((standing->revokes >> place & 1U) != 0 &&
            (signers.highest == NOBODY ||
             ets_rank(state, place) > ets_rank(state, signers.highest))) {
            return ETS_ERR_REVOCATION;
        }
    }
    if (!meets_policy(&signers, identity)) {
        return ETS_ERR_POLICY;
    }
    standing->authority = signers.highest;
    return ETS_OK;
}

/* The marks of revoked anchors do not count: a thief cannot block updates with a huge number. */
static uint64_t floor_of(const ets_state *state, ets_anchor_set revokes)
{
    uint64_t floor = 0;

    for (uint32_t place = 0; place < ETS_ANCHORS_MAX; place++) {
        if (!ets_is_revoked(state, place) && (revokes >> place & 1U) == 0 &&
            floor < state->history.marks[place]) {
            floor = state->history.marks[place];
        }
    }
    return floor;
}

/* A bootloader can read the device key and ignore any revocation. So only the one anchor that
 * nobody can revoke may sign it, and one number serves as its floor. */
static ets_status check_bootloader(const ets_state *state, const ets_standing *standing,
                                   uint64_t sequence)
{
    const uint32_t *floor = state->notes[ETS_NOTE_BOOTLOADER].bootloader.sequence;

    if (standing->authority != census_of(state, UINT32_MAX).highest) {
        return ETS_ERR_NOT_ROOT;
    }
    return sequence < ((uint64_t)floor[1] << 32 | floor[0]) ? ETS_ERR_ROLLBACK : ETS_OK;
}

ets_status ets_tally_judge(const ets_tally *tally, const ets_package *package,
                           ets_standing *standing)
{
    const ets_state *state = tally->state;
    const ets_manifest *manifest = &package->manifest;
    const ets_fields *fields = &package->fields;
    ets_anchor_set named = 0;

    ETS_RECHECK(state->history.checksum, ets_history_checksum(&state->history));
    if (tally->verified == 0) {
        return ETS_ERR_UNTRUSTED;
    }
    if (memcmp(manifest->digest, package->signed_digest, ETS_SHA256_SIZE) != 0) {
        return ETS_ERR_SIGNATURE;
    }
    for (uint32_t i = 0; i < manifest->revocations; i++) {
        ets_live_anchor anchor;

        named |= 1U << ets_find_anchor(state, manifest->revoked[i], &anchor);
    }
    named &= ~(1U << NOBODY);
    standing->revokes = ETS_ADD_TRUST ? ets_with_all_they_added(state, named) : named;
    standing->signers = tally->verified & ~standing->revokes;
    ETS_TRY(check_signers(state, standing));

    if (ets_is_bootloader(fields) && tally->incoming && ets_state_image(state) == 0) {
        return check_bootloader(state, standing, fields->sequence);
    }
    if (ETS_FORMAT_2 && fields->target != ets_state_image(state)) {
        return ETS_ERR_TARGET;
    }
    const uint64_t floor = floor_of(state, standing->revokes);

    if (fields->sequence < floor) {
        return ETS_ERR_ROLLBACK;
    }
    if (ETS_ADD_TRUST && manifest->new_anchor_count != 0) {
        const ets_status status =
            ets_judge_new_anchors(state, manifest, fields->sequence > floor, standing);

        return tally->incoming ? status : ETS_OK;
    }
    return ETS_OK;
}
