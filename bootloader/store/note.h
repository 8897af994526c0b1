/* What the state area keeps beside its records. docs/stored-formats.md gives each kind's meaning.
 */
#ifndef ETS_STORE_NOTE_H
#define ETS_STORE_NOTE_H

#include <stdbool.h>
#include <stdint.h>

#include "ets/config.h"
#include "ets/status.h"

#define ETS_NOTES (ETS_FORMAT_2 || ETS_QUICK_BOOT)

typedef enum {
    ETS_NOTE_NEW_VOUCHER,
    ETS_NOTE_OLD_VOUCHER,
    ETS_NOTE_STAGED,
    ETS_NOTE_UPDATE_LINK,
    ETS_NOTE_BACKUP_LINK,
    ETS_NOTE_RECEIPTS,
    ETS_NOTE_KINDS
} ets_note_kind;

/* The number 0 means none. */
typedef struct {
    uint8_t value[32];
    uint32_t number;
} ets_note;

/* Bit k stands for kind k. */
typedef uint32_t ets_note_set;

/* How much of the log these notes take. */
uint32_t ets_notes_size(ets_note_set kinds);

/* Those of `notes`, one of each kind, that are there. */
ets_note_set ets_notes_present(const ets_note *notes);

/* Writes some of `notes`, from `offset` in the state area. */
ETS_MUST_CHECK ets_status ets_notes_write(uint32_t offset, const ets_note *notes,
                                          ets_note_set kinds);

/* A note that is not whole gives zeros. Only a transient error is passed on. */
ETS_MUST_CHECK ets_status ets_note_read(uint32_t offset, ets_note *note, ets_note_kind kind);

/* True if a place in the log that starts with this byte is no record. */
static inline bool ets_is_half_a_note(uint8_t first)
{
    return first >= 0x80;
}

#endif
