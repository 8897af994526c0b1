/* The new bootloader's trial, and the outcome, which either bootloader may have to record. */
#include "install/self_update.h"

#include <string.h>

#include "ets/mailbox.h"
#include "install/admit.h"
#include "install/log.h"
#include "install/primary.h"
#include "store/flash.h"
#include "store/trailer.h"

void ets_order_check(uint8_t check[ETS_SHA256_SIZE], const void *order)
{
    ets_sha256 hash;

    ets_sha256_init(&hash);
    ets_sha256_update(&hash, order, offsetof(ets_order, check));
    ets_sha256_final(&hash, check);
}

static bool is_set(ets_flag flag)
{
    return ets_flash_check_blank(ETS_AREA_MAILBOX, flag, ETS_FLAG_SIZE) != ETS_OK;
}

ets_status ets_set_flag(uint32_t flag, ets_status error)
{
    uint32_t words[ETS_FLAG_SIZE / 4];

    for (size_t i = 0; i < sizeof words / sizeof words[0]; i++) {
        words[i] = ETS_FLAG_WORD(ets_error_number(error));
    }
    return ets_flash_program(ETS_AREA_MAILBOX, flag, words, sizeof words);
}

static bool any_flag_is_set(void)
{
    const uint32_t size = ets_extent_of(ETS_AREA_MAILBOX)->size - ETS_FLAG_ORDERED;

    return ets_flash_check_blank(ETS_AREA_MAILBOX, ETS_FLAG_ORDERED, size) != ETS_OK;
}

/* The error that a flag holds, or `otherwise` if it is torn or not set. */
static ets_status error_in(ets_flag flag, ets_status otherwise)
{
    uint32_t word = 0;
    const ets_status status = ets_flash_read(ETS_AREA_MAILBOX, flag, &word, sizeof word);
    const uint32_t error = word % 256;

    return status == ETS_OK && error != 0 && word == ETS_FLAG_WORD(error) ? (ets_status)error
                                                                          : otherwise;
}

/* Could this bootloader take the next update? No budget is charged: the old one has decapsulated
 * this release already, and a new one that cannot must not lock the root out. */
__attribute__((noinline)) static ets_status test_self(ets_job *job, const ets_order *order)
{
    const ets_findings *findings = &job->update.findings;
    ets_journal journal = {0};
    ets_package package;
    ets_version claim;

    ETS_TRY(ets_gate_update(job, &package, &claim));
    if (!ets_is_bootloader(&findings->fields) ||
        memcmp(findings->manifest_digest, order->manifest_digest, ETS_SHA256_SIZE) != 0) {
        return ETS_ERR_DIGEST;
    }
    ETS_TRY(ets_cipher_nonce(journal.nonce));
    return ets_job_open_keys(job, &package, &journal);
}

/* Whatever happens here, the next reset leads to stage 0, which goes by the flags. */
static ets_status stand_trial(ets_job *job, const ets_order *order, ets_status status)
{
    if (status == ETS_OK) {
        status = ets_job_check_primary(job);
    }
    if (status == ETS_OK) {
        status = test_self(job, order);
    }
    status = ets_set_flag(status == ETS_OK ? ETS_FLAG_KEPT : ETS_FLAG_FAILED, status);
    (void)status;
    return ETS_ERR_UNFINISHED;
}

ets_status ets_self_update_conclude(ets_job *job, ets_action action, const ets_version *version,
                                    ets_status error)
{
    ets_note note = job->state.notes[ETS_NOTE_BOOTLOADER];

    note.bootloader.outcome_version = *version;
    note.bootloader.action = (uint8_t)action;
    note.bootloader.error = ets_error_number(error);
    note.number = 1;
    ets_state_note(&job->state, ETS_NOTE_BOOTLOADER, &note);
    ETS_TRY(ets_state_save_notes(&job->state));

    ets_log_target(ETS_TARGET_BOOTLOADER);
    ets_log((ets_log_event)(ETS_LOG_ACTION + action), version, error);
    ets_log_target(0);
    return ets_trailer_clear_request(job->slots.secondary);
}

static ets_status end_trial(ets_job *job, const ets_order *order)
{
    if (is_set(ETS_FLAG_RESTORED) || !is_set(ETS_FLAG_KEPT)) {
        const ets_status why =
            error_in(ETS_FLAG_FAILED, error_in(ETS_FLAG_RESTORED, ETS_ERR_BOOTLOADER_RESET));

        return ets_self_update_conclude(job, ETS_ACTION_REVERTED, &order->version, why);
    }
    ets_bootloader_note *note = &job->state.notes[ETS_NOTE_BOOTLOADER].bootloader;

    memcpy(note->sequence, &order->sequence, sizeof note->sequence);
    note->version = order->version;
    return ets_self_update_conclude(job, ETS_ACTION_INSTALLED, &order->version, ETS_OK);
}

ets_status ets_self_update_resume(ets_job *job, ets_status loaded)
{
    ets_order order;
    uint8_t check[sizeof order.check];

    if (ets_flash_check_blank(ETS_AREA_MAILBOX, 0, sizeof order) == ETS_OK) {
        return ETS_OK;
    }
    ETS_TRY(ets_flash_read_anyway(ETS_AREA_MAILBOX, 0, &order, sizeof order));
    ets_order_check(check, &order);
    if (memcmp(check, order.check, sizeof check) == 0 && any_flag_is_set()) {
        if (is_set(ETS_FLAG_STARTED) && !is_set(ETS_FLAG_KEPT) && !is_set(ETS_FLAG_RESTORED)) {
            return stand_trial(job, &order, loaded);
        }
        ETS_TRY(loaded);
        ETS_TRY(end_trial(job, &order));
    }
    return ets_flash_erase(ETS_AREA_MAILBOX, 0, 1);
}
