#include "install/admit.h"

#include <string.h>

#include "crypto/secure.h"
#include "gate/suits.h"
#include "install/formats.h"
#include "install/log.h"
#include "store/budget.h"
#include "store/flash.h"

static ets_status check_base(ets_job *job, const ets_payload *payload)
{
    if (job->primary_status != ETS_OK) {
        return ETS_ERR_BASE;
    }
    ETS_TRY(ets_base_digest(job->base_digest, job->slots, &job->primary.findings.fields.shape));
    return ets_check_base(payload, job->base_digest);
}

ets_status ets_gate_update(ets_job *job, ets_package *package, ets_version *claim)
{
    const ets_flash_source update = ets_flash_source_at(
        job->slots.secondary, ets_slots_update_offset(job->slots), ets_slots_limit(job->slots));
    const ets_gate_request request = {{&update.source, NULL}, ETS_FOR_UPDATE, &job->links};
    const ets_fields *fields = &job->update.findings.fields;

    if (ETS_FORMAT_2) {
        ets_format_2_reset_links(job);
    }
    const ets_status status = ets_job_gate(job, &job->update, package, &request);
    *claim = fields->header.version;
    ETS_TRY(status);
    ETS_TRY(ets_check_payload(&job->state, fields, &fields->payload, job->slots));
    if (ETS_DELTAS && fields->payload.has_base) {
        ETS_TRY(check_base(job, &fields->payload));
    }
    /* A set looks at those on the device's own images. */
    return ETS_FORMAT_2 && fields->needs.images >> ETS_IMAGES != 0 ? ETS_ERR_DEPENDENCY : ETS_OK;
}

/* The wrapped key is a thief's guess at K, so an attempt is the same only if that is too. */
static void identify(ets_attempt *attempt, const ets_verdict *update)
{
    const ets_fields *fields = &update->findings.fields;
    ets_sha256 hash;

    ets_sha256_init(&hash);
    ets_sha256_update(&hash, &fields->header.format, sizeof fields->header.format);
    ets_sha256_update(&hash, fields->wrapped_key, sizeof fields->wrapped_key);
    ets_sha256_update(&hash, update->token.pass[0].ciphertext_hash, ETS_SHA256_SIZE);
    ets_sha256_final(&hash, attempt->id);
}

static ets_status open_within_budget(ets_job *job, const ets_package *package,
                                     const ets_journal *journal)
{
    ets_state *main = ETS_MAIN_STATE(&job->state);
    ets_attempt attempt;

    identify(&attempt, &job->update);
    ETS_TRY(ets_budget_charge(main, &attempt, job->update.findings.standing.authority));
    const ets_status status = ets_job_open_keys(job, package, journal);

    /* Without entropy the key was not read. */
    if (status == ETS_OK || (status == ETS_ERR_ENTROPY && !attempt.repeated)) {
        ETS_TRY(ets_budget_refund(main, &attempt));
    }
    return status;
}

/* Not inlined, so that the package is off the stack before the rest starts. */
__attribute__((noinline)) ets_status ets_admit(ets_job *job, ets_journal *journal,
                                               ets_version *claim)
{
    ets_package package;

    ETS_TRY(ets_gate_update(job, &package, claim));
    ETS_RECHECK(job->update.seal, ETS_SEAL(ETS_FOR_UPDATE));
    if (ETS_DELTAS) {
        ETS_RECHECK(ets_check_base(&job->update.findings.fields.payload, job->base_digest), ETS_OK);
    }
    if (ets_is_bootloader(&job->update.findings.fields)) {
        ets_log_target(ETS_TARGET_BOOTLOADER);
        ETS_TRY(job->primary_status); /* the new one would fail its test */
    }
    ets_log(ETS_LOG_VERIFIED, claim, ETS_OK);

    if (job->primary_status == ETS_OK) {
        ETS_RECHECK(job->primary.seal, ETS_SEAL(ETS_FOR_BOOT));
        memcpy(journal->old_digest, job->primary.findings.fields.image_digest,
               sizeof journal->old_digest);
    }
    ETS_TRY(ets_cipher_nonce(journal->nonce));
    return ETS_BUDGET != 0 ? open_within_budget(job, &package, journal)
                           : ets_job_open_keys(job, &package, journal);
}
