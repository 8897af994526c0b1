#include "install/begin.h"

#include <string.h>

#include "crypto/secure.h"
#include "install/admit.h"
#include "install/formats.h"
#include "install/self_update.h"
#include "install/stage.h"
#include "store/flash.h"

#define ROOM_FOR_VOUCHERS 256 /* two notes, twice */

static void vouch(ets_note *voucher, const ets_findings *findings)
{
    memcpy(voucher->value, findings->manifest_digest, sizeof voucher->value);
    voucher->number = findings->standing.signers;
}

/* A new bank gets every note that is there, so these need not be marked as unsaved. */
ETS_NO_IPA static void start_notes(ets_note notes[ETS_NOTE_PLACES], const ets_job *job,
                                   const ets_note *staged)
{
    memset(notes, 0, ETS_NOTE_PLACES * sizeof *notes);
    notes[ETS_NOTE_STAGED] = *staged;
    if (ETS_QUICK_BOOT &&
        ets_state_room(&job->state, &job->update.findings.fields) >= ROOM_FOR_VOUCHERS) {
        vouch(&notes[ETS_NOTE_NEW_VOUCHER], &job->update.findings);
        if (job->primary_status == ETS_OK) {
            vouch(&notes[ETS_NOTE_OLD_VOUCHER], &job->primary.findings);
        }
    }
}

/* A voucher of other bytes would boot whatever they are the digest of. Not inlined, so that the
 * staging need not share the stack with it. */
__attribute__((noinline)) static int compare_notes(const ets_job *job, const ets_note *staged)
{
    ets_note again[ETS_NOTE_PLACES];

    start_notes(again, job, staged);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a fault may hit any byte */
    return memcmp(again, job->state.notes, sizeof again);
}

ets_status ets_begin(ets_job *job, bool permanent, ets_version *claim)
{
    ets_fields *fields = &job->update.findings.fields;
    ets_journal journal = {.old_shape = ets_shape_to_save(job)};
    ets_note staged = {0};

    /* The application needs something to go back to. Another image can go back to nothing. */
    journal.permanent =
        permanent || (journal.old_shape.body == 0 && ets_state_image(&job->state) == 0);
    ETS_TRY(ets_admit(job, &journal, claim));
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
    if (ets_is_bootloader(fields)) {
        return ets_self_update_order(job, &staged);
    }
    if (ETS_SELF_UPDATE) {
        ETS_RECHECK(job->update.findings.fields.target, ets_state_image(&job->state));
    }
    /* The other bank is about to be erased, so this one must not rest on one weak record. The
     * budget's records see to that, or for another image the set's. */
    if (ETS_BUDGET == 0) {
        ETS_TRY(ets_state_save_notes(&job->state));
    }
    if (ETS_NOTES) {
        start_notes(job->state.notes, job, &staged);
        ETS_RECHECK(compare_notes(job, &staged), 0);
    }
    if (ETS_IMAGES > 1) {
        job->state.notes[ETS_NOTE_SET].number = job->set;
    }
    journal.new_shape = fields->shape;

    const ets_record record = {.phase = ETS_PHASE_INSTALLING, .version = *claim};
    return ets_state_begin(&job->state, &journal, &fields->header, &tlvs.source,
                           job->update.findings.fingerprint, &record);
}
