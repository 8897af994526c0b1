/* The state area: rollback marks, revocations, the swap's journal and the last outcome.
 * docs/stored-formats.md gives its bytes. A change takes effect when its record is whole. */
#ifndef ETS_STORE_STATE_H
#define ETS_STORE_STATE_H

#include <stdbool.h>
#include <stdint.h>

#include "ets/app.h"
#include "package/package.h"
#include "store/history.h"
#include "store/note.h"

#define ETS_STATE_MAGIC 0x53535445U /* "ETSS" */
#define ETS_STATE_VERSION 1U

typedef enum {
    ETS_PHASE_IDLE = 1,
    ETS_PHASE_INSTALLING = 2,
    ETS_PHASE_TRIAL = 3,
    ETS_PHASE_REVERTING = 4,
} ets_phase;

typedef struct {
    ets_shape new_shape;
    ets_shape old_shape; /* zeros if there is no backup */
    uint8_t old_digest[ETS_SHA256_SIZE];
    uint8_t nonce[16];
    uint8_t permanent;
    uint8_t reserved[3];
} ets_journal;

typedef struct {
    uint32_t magic;
    uint32_t version;
    uint32_t generation;
    uint8_t revoked;
    uint8_t image;
    uint8_t reserved[2];
    uint64_t marks[ETS_ANCHORS_MAX];
    ets_journal journal;
    uint32_t crc;
} ets_bank_header;

typedef struct {
    uint8_t image;
    uint8_t phase;
    uint8_t action;
    uint8_t error;
    uint32_t step;
    ets_version version;
    uint64_t sequence;
    uint8_t signers;
    uint8_t revokes;
    uint16_t notes; /* the kinds that lie before it; filled in as it is written */
    uint32_t crc;
} ets_record;

_Static_assert(sizeof(ets_bank_header) == 160 && sizeof(ets_record) == 32, "the stored layout");

/* One image's state area. Has no padding, so that two can be compared as bytes. */
typedef struct ets_state ets_state;
struct ets_state {
    ets_history history;
    ets_record last;
    ets_journal journal;
    uint32_t generation;
    uint32_t bank;     /* the live bank's offset in the area */
    uint32_t next;     /* the next record's offset in the bank */
    ets_status loaded; /* ETS_OK once all of it is read: half a log must not be written back */
    ets_note_set unsaved;
    ets_note notes[ETS_NOTE_KINDS];
    uint32_t image;
    uint32_t anchor_at[ETS_ANCHORS_MAX]; /* each added anchor's offset in the area */
    /* For an image other than the application, the application's state, which has the anchors. */
    ets_state *main;
};

static inline uint32_t ets_state_image(const ets_state *state)
{
    return ETS_IMAGES > 1 ? state->image : 0;
}

static inline ets_area ets_state_area(const ets_state *state)
{
    return ETS_AREA_OF(ets_state_image(state), ETS_AREA_STATE);
}

#define ETS_MAIN_STATE(state) (ets_state_image(state) != 0 ? (state)->main : (state))

/* Reads an image's area once, with half the stack: enough to learn its phase and its outcome. */
ETS_MUST_CHECK ets_status ets_state_read(ets_state *state, uint32_t image);

/* Reads the application's area ETS_VERIFICATIONS times, since the rollback floor comes from it. */
ETS_MUST_CHECK ets_status ets_state_load(ets_state *state);

/* The same for another image, which goes by the anchors of `main`. */
ETS_MUST_CHECK ets_status ets_state_load_other(ets_state *state, uint32_t image, ets_state *main);

/* Of a state that has just been loaded: does its last record repeat the one before? Then only its
 * notes are lost if it is weak. Only with several images. */
bool ets_state_is_firm(const ets_state *state);

/* Sets a note, which takes effect with the next record. */
static inline void ets_state_note(ets_state *state, ets_note_kind kind, const ets_note *note)
{
    state->notes[kind] = *note;
    state->unsaved |= 1U << kind;
}

/* Makes `record` the last. It must leave the history as it is. On failure `state` still describes
 * the device, as far as is known. */
ETS_MUST_CHECK ets_status ets_state_append(ets_state *state, const ets_record *record);

/* Writes the notes that have been set, with the last record once more. */
ETS_MUST_CHECK ets_status ets_state_save_notes(ets_state *state);

/* ets_state_append() for a record that may raise marks and revoke anchors. `history` is what it
 * must lead to, worked out apart from the record. If it does not, nothing is written:
 * ETS_ERR_FAULT. */
ETS_MUST_CHECK ets_status ets_state_commit(ets_state *state, const ets_record *record,
                                           const ets_history *history);

/* Starts a bank with a journal, a copy of `header` and of the TLV area, and `record`. Gives
 * ETS_ERR_DIGEST, and commits nothing, unless the copy has this fingerprint. */
ETS_MUST_CHECK ets_status ets_state_begin(ets_state *state, const ets_journal *journal,
                                          const ets_header *header, const ets_source *tlvs,
                                          const uint8_t fingerprint[ETS_SHA256_SIZE],
                                          const ets_record *record);

/* The bytes that a bank has left beside a journal of this package, without vouchers. It is negative
 * if the journal does not fit. */
int32_t ets_state_room(const ets_state *state, const ets_fields *fields);

/* The journal's copy, by offsets in the package: only the first 32 bytes and the TLVs can be read.
 * It follows the state from bank to bank. */
typedef struct {
    ets_source source;
    const ets_state *state;
} ets_state_source;

ets_state_source ets_state_copy(const ets_state *state);

/* A record's error byte and the status that it stands for. */
static inline uint8_t ets_error_number(ets_status status)
{
    return status == ETS_OK ? 0 : (uint8_t)status;
}

static inline ets_status ets_record_error(const ets_record *record)
{
    return record->error == 0 ? ETS_OK : (ets_status)record->error;
}

/* Shared by state_read.c, state_write.c and tail.c. */
uint32_t ets_bank_size(void);

static inline uint32_t ets_tail_size(const ets_state *state)
{
    return ETS_ADD_TRUST ? state->notes[ETS_NOTE_PLACES].number : 0;
}

uint32_t ets_copy_size(const ets_shape *shape);
uint32_t ets_log_start(const ets_shape *shape);
void ets_bank_history(ets_history *history, const ets_bank_header *header);
void ets_record_apply(ets_history *history, const ets_record *record);

#endif
