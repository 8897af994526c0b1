#include "install/begin.h"

#include <string.h>

#include "crypto/secure.h"
#include "gate/suits.h"
#include "install/formats.h"
#include "install/log.h"
#include "install/stage.h"
#include "store/flash.h"

static ets_status check_base(const ets_job *job, const ets_payload *payload)
{
    uint8_t digest[ETS_SHA256_SIZE];

    if (job->primary_status != ETS_OK) {
        return ETS_ERR_BASE;
    }
    ETS_TRY(ets_base_digest(digest, job->slots, &job->primary.findings.fields.shape));
    return ets_check_base(payload, digest);
}

static ets_status gate_update(ets_job *job, ets_package *package, ets_version *claim)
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
    ETS_TRY(ets_check_payload(fields, &fields->payload, job->slots));
    return ETS_DELTAS && fields->payload.has_base ? check_base(job, &fields->payload) : ETS_OK;
}

/* Not inlined, so that the package is off the stack before the rest starts. */
__attribute__((noinline)) static ets_status admit(ets_job *job, ets_journal *journal,
                                                  ets_version *claim)
{
    ets_package package;

    ETS_TRY(gate_update(job, &package, claim));
    ETS_RECHECK(job->update.seal, ETS_SEAL(ETS_FOR_UPDATE));
    ets_log(ETS_LOG_VERIFIED, claim, ETS_OK);

    if (job->primary_status == ETS_OK) {
        ETS_RECHECK(job->primary.seal, ETS_SEAL(ETS_FOR_BOOT));
        memcpy(journal->old_digest, job->primary.findings.fields.image_digest,
               sizeof journal->old_digest);
    }
    ETS_TRY(ets_cipher_nonce(journal->nonce));
    return ets_job_open_keys(job, &package, journal);
}

static void vouch(ets_note *voucher, const ets_findings *findings)
{
    memcpy(voucher->value, findings->manifest_digest, sizeof voucher->value);
    voucher->number = findings->standing.signers;
}

/* A new bank gets every note that is there, so these need not be marked as unsaved. */
static void start_notes(ets_job *job, const ets_note *staged)
{
    ets_note *notes = job->state.notes;

    memset(notes, 0, sizeof job->state.notes);
    notes[ETS_NOTE_STAGED] = *staged;
    if (ETS_QUICK_BOOT) {
        vouch(&notes[ETS_NOTE_NEW_VOUCHER], &job->update.findings);
    }
    if (ETS_QUICK_BOOT && job->primary_status == ETS_OK) {
        vouch(&notes[ETS_NOTE_OLD_VOUCHER], &job->primary.findings);
    }
}

ets_status ets_begin(ets_job *job, bool permanent, ets_version *claim)
{
    ets_fields *fields = &job->update.findings.fields;
    ets_journal journal = {.old_shape = ets_shape_to_save(job)};
    ets_note staged = {0};

    journal.permanent = permanent || journal.old_shape.body == 0;
    ETS_TRY(admit(job, &journal, claim));
    ETS_RECHECK(job->update.seal, ETS_SEAL(ETS_FOR_UPDATE));

    const ets_flash_source tlvs = ets_flash_source_at(
        job->slots.secondary, ets_slots_update_offset(job->slots) + ets_body_end(&fields->shape),
        fields->shape.tlvs);

    if (ETS_DELTAS && ets_is_patch(fields)) {
        ETS_TRY(ets_stage(job, &staged));
        /* From here on it is an update like any other, whose body lies elsewhere. */
        fields->shape = ets_installed_shape(fields);
        fields->header = ets_installed_header(fields);
        ets_format_2_reset_links(job);
    }
    if (ETS_NOTES) {
        start_notes(job, &staged);
    }
    journal.new_shape = fields->shape;

    const ets_record record = {.phase = ETS_PHASE_INSTALLING, .version = *claim};
    return ets_state_begin(&job->state, &journal, &fields->header, &tlvs.source,
                           job->update.findings.fingerprint, &record);
}
