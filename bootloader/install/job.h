/* What one boot knows, and the things that each of its stages does. */
#ifndef ETS_INSTALL_JOB_H
#define ETS_INSTALL_JOB_H

#include <stdint.h>

#include "gate/gate.h"
#include "payload/cipher.h"
#include "payload/vault.h"
#include "store/slots.h"
#include "store/state.h"

typedef struct {
    ets_slots slots;
    ets_state state;
    /* The gate's result for the primary slot as it is now; ETS_ERR_UNFINISHED while that changes.
     */
    ets_status primary_status;
    ets_verdict primary;
    uint32_t primary_checked_at; /* ets_flash_changes() at that time */
    ets_verdict update;          /* on the update, or on the journal's copy of it */
    /* Secret. The update's format says which is in use. */
    union {
        ets_keys keys;
        ets_vault vault;
    };
    ets_links links;                      /* of the body that is being read */
    uint8_t base_digest[ETS_SHA256_SIZE]; /* of the primary slot's body, for a delta */
    uint32_t set; /* with several images: the number of ETS_NOTE_SET for the next install */
} ets_job;

/* The format of the update in hand, which is also that of its backup. It is a constant in a build
 * for one format, which then links nothing of the other. */
#define ETS_IN_FORMAT_2(job) \
    (!ETS_FORMAT_1 || (ETS_FORMAT_2 && (job)->update.findings.fields.header.format == 2))

/* ets_gate(), with the device's state. */
ETS_MUST_CHECK ets_status ets_job_gate(const ets_job *job, ets_verdict *verdict,
                                       ets_package *package, const ets_gate_request *request);

/* Decapsulates the update, which has passed the gate, and derives the keys of `journal`'s swap. */
ETS_MUST_CHECK ets_status ets_job_open_keys(ets_job *job, const ets_package *package,
                                            const ets_journal *journal);

/* A hardened check that the keys are open. */
ETS_MUST_CHECK ets_status ets_job_check_keys(const ets_job *job);

void ets_job_close_keys(ets_job *job);

/* `out` is `size` bytes from `offset` in the new image. Replaces what it holds of the header and
 * of the TLVs with the journal's copy, which is what the gate saw. */
ETS_MUST_CHECK ets_status ets_job_overlay(const ets_job *job, uint32_t offset, uint8_t *out,
                                          size_t size);

/* Passes the journal's copy through the gate, into the job's `update`. */
ETS_MUST_CHECK ets_status ets_job_gate_copy(ets_job *job, ets_package *package);

/* Passes the journal's copy through the gate, and decapsulates it. `phase` must be the device's. */
ETS_MUST_CHECK ets_status ets_job_unlock(ets_job *job, ets_phase phase);

/* Unlocks a swap that was cut short, and readies its journal to go on. */
ETS_MUST_CHECK ets_status ets_job_resume(ets_job *job, ets_phase phase);

/* Records how many steps of the present phase are done. */
ETS_MUST_CHECK ets_status ets_job_advance(ets_job *job, uint32_t step);

/* Records a phase with the outcome for the update in hand, and logs it. A success that leaves the
 * device idle commits the primary image's marks, revocations and new anchors in the same record. */
ETS_MUST_CHECK ets_status ets_job_conclude(ets_job *job, ets_phase phase, ets_action action,
                                           ets_status error);

static inline bool ets_job_in_swap(const ets_job *job)
{
    return job->state.last.phase == ETS_PHASE_INSTALLING ||
           job->state.last.phase == ETS_PHASE_REVERTING;
}

/* Records the refusal of an update, and withdraws the request for it. */
ETS_MUST_CHECK ets_status ets_job_refuse(ets_job *job, const ets_version *version,
                                         ets_status error);

#endif
