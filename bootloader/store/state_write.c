#include <string.h>

#include "crypto/secure.h"
#include "store/crc32.h"
#include "store/flash.h"
#include "store/state.h"
#include "store/tail.h"

#define COPY_OFFSET ((uint32_t)sizeof(ets_bank_header))

/* A package without its body: the 32-byte header, then the TLV area. */
typedef struct {
    ets_source source;
    const ets_header *header;
    const ets_source *tlvs;
} bodiless_source;

static ets_status read_bodiless(const ets_source *source, uint32_t offset, uint8_t *out,
                                size_t size)
{
    const bodiless_source *self = (const bodiless_source *)source;

    for (; offset < ETS_HEADER_SIZE && size > 0; size--) {
        *out++ = ((const uint8_t *)self->header)[offset++];
    }
    return self->tlvs->read(self->tlvs, offset - ETS_HEADER_SIZE, out, size);
}

/* A fault could change a record or a header before its CRC is made. So once it is made, the
 * history that the bytes stand for is worked out again, and compared with the one that the caller
 * meant. */
static ets_status recheck_history(const ets_history *found, const ets_history *meant)
{
    ETS_RECHECK(meant->checksum, ets_history_checksum(meant));
    return ets_recheck((uint32_t)memcmp(found, meant, sizeof *found), 0);
}

/* Do the present history and `record` make the one that is meant? */
static ets_status recheck_record(const ets_state *state, const ets_record *record,
                                 const ets_history *meant)
{
    ets_history history = state->history;

    ets_record_apply(&history, record);
    return recheck_history(&history, meant);
}

/* The history is copied with its checksum. Working it out from the record again would give a good
 * checksum to whatever a fault had put in the record's place. */
static void take_record(ets_state *state, const ets_record *record, const ets_history *history)
{
    state->last = *record;
    state->history = *history;
}

static uint32_t unsaved_size(const ets_state *state)
{
    return ETS_NOTES ? ets_notes_size(state->unsaved) : 0;
}

/* Moves past what write_record() wrote. */
static void pass_record(ets_state *state)
{
    state->next += unsaved_size(state) + (uint32_t)sizeof(ets_record);
    state->unsaved = 0;
}

/* Not inlined, so that two calls share no register. */
__attribute__((noinline)) static ets_status put_notes(const ets_state *state,
                                                      ets_note_action *action)
{
    return ets_notes_put(ets_state_area(state), state->bank + state->next, state->notes,
                         state->unsaved, action);
}

/* Writes the unsaved notes and `record` at the end of the log, without taking it as the last. */
static ets_status write_record(const ets_state *state, const ets_record *record,
                               const ets_history *meant)
{
    const uint32_t offset = state->bank + state->next;
    ets_record stored = *record;

    if (ETS_NOTES) {
        /* A fault could change a note before its CRC is made. None counts without the record. */
        ETS_TRY(put_notes(state, ets_flash_program));
        ETS_TRY(put_notes(state, ets_flash_compare));
    }
    stored.notes = (uint16_t)state->unsaved;
    stored.crc = ets_crc32(&stored, offsetof(ets_record, crc));
    ETS_TRY(recheck_record(state, &stored, meant));
    return ets_flash_program(ets_state_area(state), offset + unsaved_size(state), &stored,
                             sizeof stored);
}

static ets_status write_header(const ets_state *state, const ets_history *meant)
{
    ets_bank_header header = {
        .magic = ETS_STATE_MAGIC,
        .version = ETS_STATE_VERSION,
        .generation = state->generation,
        .revoked = (uint8_t)state->history.revoked,
        .journal = state->journal,
    };
    ets_history history;

    memcpy(header.marks, state->history.marks, sizeof header.marks);
    header.crc = ets_crc32(&header, offsetof(ets_bank_header, crc));
    ets_bank_history(&history, &header);
    ETS_TRY(recheck_history(&history, meant));
    return ets_flash_program(ets_state_area(state), state->bank, &header, sizeof header);
}

static ets_status check_copy(const ets_state *state, const uint8_t *fingerprint)
{
    const uint32_t size = ets_copy_size(&state->journal.new_shape);
    const ets_flash_source copy =
        ets_flash_source_at(ets_state_area(state), state->bank + COPY_OFFSET, size);
    uint8_t digest[ETS_SHA256_SIZE];
    ets_sha256 hash;

    ets_sha256_init(&hash);
    ETS_TRY(ets_source_hash(&hash, &copy.source, ETS_HEADER_SIZE, size));
    ETS_TRY(ets_source_hash(&hash, &copy.source, 0, ETS_HEADER_SIZE));
    ets_sha256_final(&hash, digest);
    return memcmp(digest, fingerprint, sizeof digest) == 0 ? ETS_OK : ETS_ERR_DIGEST;
}

/* Checks the erase, since a record left from the bank's last use would be read as a new one. */
static ets_status erase_bank(const ets_state *state)
{
    ETS_TRY(ets_flash_erase(ets_state_area(state), state->bank, state->bank + ets_bank_size()));
    return ets_flash_check_blank(ets_state_area(state), state->bank, ets_bank_size());
}

/* What a new bank is to hold. */
typedef struct {
    const ets_journal *journal;
    const ets_source *copy;
    const uint8_t *fingerprint; /* of the copy; NULL if that comes from the live bank */
    const ets_record *record;
    const ets_history *history; /* with the record */
} bank_contents;

static ets_status write_bank(const ets_state *state, const bank_contents *contents)
{
    const uint32_t copy_size = ets_copy_size(&state->journal.new_shape);

    ETS_TRY(erase_bank(state));
    ETS_TRY(ets_flash_copy(ets_state_area(state), state->bank + COPY_OFFSET, contents->copy, 0,
                           copy_size));
    if (contents->fingerprint != NULL) {
        ETS_TRY(check_copy(state, contents->fingerprint));
    }
    if (ETS_ADD_TRUST) {
        /* A read that went astray would make an anchor of other bytes. */
        ETS_TRY(ets_anchors_put_tail(state, true));
        ETS_TRY(ets_anchors_put_tail(state, false));
    }
    ETS_TRY(write_header(state, contents->history));
    return write_record(state, &state->last, contents->history);
}

/* Is `state->bank` really the live one? If a glitch had swapped the two, the live bank would be
 * erased, and the other would bring back an older floor. */
static ets_status check_live_bank(const ets_state *state)
{
    uint32_t generation = ~state->generation;

    ETS_TRY(ets_flash_read(ets_state_area(state),
                           state->bank + offsetof(ets_bank_header, generation), &generation,
                           sizeof generation));
    return ets_recheck(generation, state->generation);
}

/* Moves to the other bank. The live one is not touched, so a cut at any point loses nothing. */
static ets_status switch_bank(ets_state *state, const bank_contents *contents)
{
    ets_state moved = *state;
    ets_status status = ETS_ERR_FLASH;

    if (ETS_NOTES) {
        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a fault may hit any byte */
        ETS_RECHECK(memcmp(&moved, state, sizeof moved), 0); /* the notes have no checksum */
    }
    moved.journal = *contents->journal;
    moved.generation++;
    moved.bank = ets_bank_size() - state->bank;
    moved.next = ets_log_start(&moved.journal.new_shape);
    moved.unsaved = ETS_NOTES ? ets_notes_present(moved.notes) : 0;
    take_record(&moved, contents->record, contents->history);
    ETS_RECHECK(state->loaded, ETS_OK);
    ETS_TRY(check_live_bank(state));

    for (unsigned attempt = 0; attempt < ETS_ATTEMPTS && status == ETS_ERR_FLASH; attempt++) {
        ETS_RECHECK(moved.bank ^ state->bank, ets_bank_size());
        status = write_bank(&moved, contents);
    }
    if (status == ETS_OK) {
        pass_record(&moved);
        *state = moved;
        status = ETS_ADD_TRUST ? ets_anchors_locate(state) : ETS_OK;
    } else if (status == ETS_ERR_FLASH) {
        /* The other bank may have become live all the same, so the next record must replace it. */
        state->next = ets_bank_size();
    }
    return status;
}

ets_status ets_state_commit(ets_state *state, const ets_record *record, const ets_history *history)
{
    const ets_journal no_journal = {0};

    if (state->next + unsaved_size(state) + ets_tail_size(state) < ets_bank_size() &&
        write_record(state, record, history) == ETS_OK) {
        pass_record(state);
        take_record(state, record, history);
        return ETS_OK;
    }
    /* The log is full, or the write failed. A failed write may have left the record blank, and a
     * reader would stop there, so the log cannot go on after it. */
    const ets_flash_source copy =
        ets_flash_source_at(ets_state_area(state), state->bank + COPY_OFFSET, ets_bank_size());
    const ets_journal *journal = record->phase == ETS_PHASE_IDLE ? &no_journal : &state->journal;

    /* The new bank's header is made from `history`, so it could not show a fault in that. */
    ETS_TRY(recheck_record(state, record, history));
    return switch_bank(state, &(bank_contents){journal, &copy.source, NULL, record, history});
}

ets_status ets_state_append(ets_state *state, const ets_record *record)
{
    return ets_state_commit(state, record, &state->history);
}

ets_status ets_state_save_notes(ets_state *state)
{
    const ets_record record = state->last;

    return ets_state_append(state, &record);
}

ets_status ets_state_begin(ets_state *state, const ets_journal *journal, const ets_header *header,
                           const ets_source *tlvs, const uint8_t fingerprint[ETS_SHA256_SIZE],
                           const ets_record *record)
{
    const bodiless_source copy = {{read_bodiless, ETS_HEADER_SIZE + tlvs->limit}, header, tlvs};

    return switch_bank(
        state, &(bank_contents){journal, &copy.source, fingerprint, record, &state->history});
}
