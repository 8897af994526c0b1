#include "gate/signers.h"

#include <string.h>

#include "crypto/secure.h"
#include "ets/config.h"
#include "ets/port.h"

/* The anchor that has this kid and is not revoked, or NULL. */
static const ets_anchor *find_live(const ets_tally *tally, const uint8_t kid[ETS_KID_SIZE])
{
    for (unsigned i = 0; i < tally->identity->anchor_count; i++) {
        const ets_anchor *anchor = &tally->identity->anchors[i];

        if (memcmp(anchor->kid, kid, ETS_KID_SIZE) == 0) {
            return tally->history->revoked >> i & 1U ? NULL : anchor;
        }
    }
    return NULL;
}

static ets_anchor_set set_of(const ets_tally *tally, const ets_anchor *anchor)
{
    return anchor == NULL ? 0 : 1U << (anchor - tally->identity->anchors);
}

/* Did an install see this anchor's signature on this manifest verify? */
static bool vouched_for(const ets_note *vouchers, const ets_signature *signature,
                        ets_anchor_set signer)
{
    const uint8_t *digest = &signature->message[signature->message_size - ETS_SHA256_SIZE];

    for (unsigned i = ETS_NOTE_NEW_VOUCHER; vouchers != NULL && i <= ETS_NOTE_OLD_VOUCHER; i++) {
        if ((vouchers[i].number & signer) != 0 &&
            memcmp(vouchers[i].value, digest, ETS_SHA256_SIZE) == 0) {
            return true;
        }
    }
    return false;
}

ets_status ets_tally_signature(void *tally, const ets_signature *signature)
{
    ets_tally *self = tally;
    const ets_anchor *anchor = find_live(self, signature->kid);

    if (anchor == NULL) {
        return ETS_OK;
    }
    if (signature->alg != anchor->alg) {
        return ETS_ERR_SIGNATURE;
    }
    if (!ETS_QUICK_BOOT || !vouched_for(self->vouchers, signature, set_of(self, anchor))) {
        const ets_public_key key = ets_anchor_key(self->identity, anchor);

        ets_port_feed_watchdog();
        ETS_TRY(ets_signature_verify(&key, signature->message, signature->message_size,
                                     signature->bytes, signature->size));
    }
    self->verified |= set_of(self, anchor);
    return ETS_OK;
}

static ets_status check_signers(const ets_identity *identity, const ets_standing *standing)
{
    unsigned count = 0;
    bool classical = false;
    bool post_quantum = false;
    ets_anchor_set revocable = 0;

    for (unsigned i = 0; i < identity->anchor_count; i++) {
        const int32_t alg = identity->anchors[i].alg;

        if ((standing->signers >> i & 1U) == 0) {
            continue;
        }
        count++;
        if (alg == ETS_ALG_ECDSA_P256 || alg == ETS_ALG_ED25519) {
            classical = true;
        } else {
            post_quantum = true;
            revocable = (1U << i) - 1U; /* so a stolen everyday key cannot revoke the spare */
        }
    }
    if ((standing->revokes & ~revocable) != 0) {
        return ETS_ERR_REVOCATION;
    }
    if (count < identity->threshold || !post_quantum || (identity->needs_classical && !classical)) {
        return ETS_ERR_POLICY;
    }
    return ETS_OK;
}

/* The marks of revoked anchors do not count: a thief cannot block updates with a huge number. */
static ets_status check_floor(const ets_history *history, ets_anchor_set revokes, uint64_t sequence)
{
    for (unsigned i = 0; i < ETS_ANCHORS_MAX; i++) {
        if (((history->revoked | revokes) >> i & 1U) == 0 && sequence < history->marks[i]) {
            return ETS_ERR_ROLLBACK;
        }
    }
    return ETS_OK;
}

ets_status ets_tally_judge(const ets_tally *tally, const ets_package *package,
                           ets_standing *standing)
{
    const ets_manifest *manifest = &package->manifest;

    ETS_RECHECK(tally->history->checksum, ets_history_checksum(tally->history));
    if (tally->verified == 0) {
        return ETS_ERR_UNTRUSTED;
    }
    if (memcmp(manifest->digest, package->signed_digest, ETS_SHA256_SIZE) != 0) {
        return ETS_ERR_SIGNATURE;
    }
    standing->revokes = 0;
    for (uint32_t i = 0; i < manifest->revocations; i++) {
        standing->revokes |= set_of(tally, find_live(tally, manifest->revoked[i]));
    }
    standing->signers = tally->verified & ~standing->revokes;
    ETS_TRY(check_signers(tally->identity, standing));
    return check_floor(tally->history, standing->revokes, package->fields.sequence);
}
