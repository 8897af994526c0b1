#include "install/job.h"

#include <string.h>

#include "crypto/secure.h"
#include "install/log.h"
#include "store/flash.h"
#include "store/trailer.h"

/* The compiler may not merge two calls. */
ETS_NO_IPA static const ets_state *state_of(const ets_job *job)
{
    return &job->state;
}

ets_status ets_job_gate(const ets_job *job, ets_verdict *verdict, ets_package *package,
                        const ets_gate_request *request)
{
    ETS_TRY(ets_gate(verdict, package, request, state_of(job)));
    /* All passes shared this pointer, and a package's bytes can imitate an empty history. */
    ETS_RECHECK(verdict->state == state_of(job), true);
    return ETS_OK;
}

ets_status ets_job_open_keys(ets_job *job, const ets_package *package, const ets_journal *journal)
{
    ETS_TRY(ETS_IN_FORMAT_2(job) ? ets_vault_open(&job->vault, &job->update, package, journal)
                                 : ets_cipher_open(&job->keys, &job->update, package, journal));
    if (ETS_KEM != ETS_ALG_NONE) {
        ets_log(ETS_LOG_DECAPSULATED, NULL, ETS_OK);
    }
    return ETS_OK;
}

ets_status ets_job_check_keys(const ets_job *job)
{
    return ETS_IN_FORMAT_2(job) ? ets_vault_check(&job->vault) : ets_cipher_check(&job->keys);
}

void ets_job_close_keys(ets_job *job)
{
    if (ETS_FORMAT_2) {
        ets_wipe(&job->vault, sizeof job->vault);
    }
    if (ETS_FORMAT_1) {
        ets_cipher_close(&job->keys);
    }
}

/* Replaces whatever `out` holds of bytes `from` to `to` with the journal's copy of them. */
static ets_status overlay_copy(const ets_job *job, uint32_t from, uint32_t to, uint32_t offset,
                               uint8_t *out, size_t size)
{
    const ets_state_source copy = ets_state_copy(&job->state);

    from = ets_max(from, offset);
    to = ets_min(to, offset + (uint32_t)size);
    return from < to ? copy.source.read(&copy.source, from, out + (from - offset), to - from)
                     : ETS_OK;
}

ets_status ets_job_overlay(const ets_job *job, uint32_t offset, uint8_t *out, size_t size)
{
    const ets_shape *shape = &job->state.journal.new_shape;

    ETS_TRY(overlay_copy(job, 0, ETS_HEADER_SIZE, offset, out, size));
    return overlay_copy(job, ets_body_end(shape), ets_package_size(shape), offset, out, size);
}

ets_status ets_job_gate_copy(ets_job *job, ets_package *package)
{
    const ets_state_source copy = ets_state_copy(&job->state);
    const ets_gate_request request = {{&copy.source, NULL}, ETS_FOR_ENVELOPE, NULL};

    ETS_TRY(ets_job_gate(job, &job->update, package, &request));
    return ets_recheck(job->update.seal, ETS_SEAL(ETS_FOR_ENVELOPE));
}

static ets_status unlock_once(ets_job *job)
{
    ets_package package;

    ETS_TRY(ets_job_gate_copy(job, &package));
    return ets_job_open_keys(job, &package, &job->state.journal);
}

ets_status ets_job_unlock(ets_job *job, ets_phase phase)
{
    ets_status status = ETS_ERR_FAULT;

    /* An idle device keeps its last journal, which a glitched branch must not replay. */
    ETS_RECHECK(job->state.last.phase, phase);
    /* A lasting failure makes the caller give up a swap, which one glitch must not bring about. */
    for (unsigned attempt = 0; attempt < ETS_ATTEMPTS && status != ETS_OK; attempt++) {
        status = unlock_once(job);
    }
    return status;
}

ets_status ets_job_resume(ets_job *job, ets_phase phase)
{
    ets_log(ETS_LOG_RESUMING, &job->state.last.version, ETS_OK);
    ETS_TRY(ets_job_unlock(job, phase));
    /* Write the last record again: if its write was cut at the very end, it may read as whole now
     * and as torn later. */
    return ets_job_advance(job, job->state.last.step);
}

ets_status ets_job_advance(ets_job *job, uint32_t step)
{
    ets_record record = job->state.last;

    record.step = step;
    return ets_state_append(&job->state, &record);
}

static ets_status record_outcome(ets_job *job, const ets_record *record, const ets_history *history)
{
    ETS_TRY(ets_state_commit(&job->state, record, history));
    ets_log((ets_log_event)(ETS_LOG_ACTION + record->action), &record->version,
            ets_record_error(record));
    return ETS_OK;
}

/* Not inlined, so that this shares no register with the making of the record. */
__attribute__((noinline)) static void add_running_image(ets_history *history, const ets_job *job)
{
    const ets_findings *running = &job->primary.findings;

    ets_history_add(history, running->fields.sequence, running->standing.signers,
                    running->standing.revokes);
}

/* The new keys are taken from the journal's copy, so that must be of the running image. */
ETS_NO_IPA static void change_anchors(ets_state *state, const ets_job *job)
{
    const ets_findings *running = &job->primary.findings;
    const ets_findings *copy = &job->update.findings;
    ets_standing standing = running->standing;

    standing.adds_at = copy->standing.adds_at;
    standing.adds &= copy->standing.adds;
    if (memcmp(running->manifest_digest, copy->manifest_digest, ETS_SHA256_SIZE) != 0) {
        standing.adds = 0;
    }
    ets_anchors_change(state, &standing);
}

/* They are given out, and a fault could unmask a key in their place. So they are made twice. */
static ets_status note_receipts(ets_job *job, ets_action action)
{
    ets_note twice[2];

    for (unsigned i = 0; i < 2; i++) {
        ets_vault_receipts(&twice[i], &job->vault, action, job->update.findings.manifest_digest);
    }
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a fault may hit any byte */
    ETS_RECHECK(memcmp(&twice[0], &twice[1], sizeof twice[0]), 0);
    ets_state_note(&job->state, ETS_NOTE_RECEIPTS, &twice[0]);
    return ETS_OK;
}

ets_status ets_job_conclude(ets_job *job, ets_phase phase, ets_action action, ets_status error)
{
    ets_history history = job->state.history;
    ets_record record = {
        .phase = (uint8_t)phase,
        .action = (uint8_t)action,
        .error = ets_error_number(error),
        .version = job->state.last.version,
    };

    if (phase == ETS_PHASE_IDLE && error == ETS_OK) {
        const ets_findings *running = &job->primary.findings;

        /* A forgery's marks could lock out every later release. */
        ETS_RECHECK(job->primary.seal, ETS_SEAL(ETS_FOR_BOOT));
        record.version = running->fields.header.version;
        record.sequence = running->fields.sequence;
        record.signers = (uint8_t)running->standing.signers;
        record.revokes = (uint8_t)running->standing.revokes;
        if (ETS_ADD_TRUST) {
            ETS_RECHECK(job->state.last.phase != ETS_PHASE_IDLE, true); /* only once */
            ets_state again = job->state;

            /* One skipped instruction could give a thief's key the highest rank. */
            change_anchors(&again, job);
            change_anchors(&job->state, job);
            /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a fault may hit any byte */
            ETS_RECHECK(memcmp(&again, &job->state, sizeof again), 0);
            history = job->state.history;
        }
        add_running_image(&history, job);
    }
    if (ETS_RECEIPTS && ETS_IN_FORMAT_2(job) &&
        (action == ETS_ACTION_INSTALLED || action == ETS_ACTION_REVERTED)) {
        ETS_TRY(note_receipts(job, action));
        if (action == ETS_ACTION_REVERTED) {
            /* The old image must not find "confirmed" in either bank. */
            job->state.next = ets_bank_size();
            ETS_TRY(ets_state_save_notes(&job->state));
            job->state.next = ets_bank_size();
        }
    }
    return record_outcome(job, &record, &history);
}

ets_status ets_job_refuse(ets_job *job, const ets_version *version, ets_status error)
{
    /* It repeats the last record's marks and revocations, since that may be weak. */
    ets_record record = job->state.last;

    record.phase = ETS_PHASE_IDLE;
    record.action = ETS_ACTION_REFUSED;
    record.error = ets_error_number(error);
    record.step = 0;
    record.version = *version;
    ETS_TRY(record_outcome(job, &record, &job->state.history));
    return ets_trailer_clear_request(job->slots.secondary);
}
