/* What the state area keeps beside its records. docs/stored-formats.md gives each kind's meaning.
 */
#ifndef ETS_STORE_NOTE_H
#define ETS_STORE_NOTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ets/config.h"
#include "ets/status.h"
#include "ets/version.h"

#define ETS_NOTES (ETS_FORMAT_2 || ETS_QUICK_BOOT || ETS_BUDGET != 0)
#define ETS_OPEN_ATTEMPTS_MAX 4U

typedef enum {
    ETS_NOTE_NEW_VOUCHER,
    ETS_NOTE_OLD_VOUCHER,
    ETS_NOTE_STAGED,
    ETS_NOTE_UPDATE_LINK,
    ETS_NOTE_BACKUP_LINK,
    ETS_NOTE_RECEIPTS,
    ETS_NOTE_PLACES, /* this one and those after it outlast an install */
    ETS_NOTE_FAILURES,
    ETS_NOTE_ATTEMPTS,
    ETS_NOTE_BOOTLOADER = ETS_NOTE_ATTEMPTS + ETS_OPEN_ATTEMPTS_MAX,
    ETS_NOTE_SET,
    ETS_NOTE_HOLDERS,
    ETS_NOTE_KINDS
} ets_note_kind;

/* Who holds each place for an anchor. */
typedef struct {
    uint8_t rank[8];
    uint8_t sponsor[8];  /* 1 more than the place that added it; 0 unless it was added */
    uint16_t holders[8]; /* how many added anchors the place has had */
} ets_places;

typedef struct {
    uint8_t of_place[8];
    uint8_t of_all_added;
} ets_failures;

typedef struct {
    uint32_t sequence[2]; /* the floor, low word first */
    ets_version version;
    ets_version outcome_version;
    uint8_t action;
    uint8_t error;
} ets_bootloader_note;

typedef struct {
    union {
        uint8_t value[32];
        ets_places places;
        ets_failures failures;
        ets_bootloader_note bootloader;
        uint16_t holders[8];
    };
    uint32_t number; /* 0 means that there is no such note */
} ets_note;

/* Bit k stands for kind k. */
typedef uint32_t ets_note_set;

/* How much of the log these notes take. */
uint32_t ets_notes_size(ets_note_set kinds);

/* Those of `notes`, one of each kind, that are there. */
ets_note_set ets_notes_present(const ets_note *notes);

/* ets_flash_program() or ets_flash_compare(). */
typedef ets_status ets_note_action(ets_area area, uint32_t offset, const void *data, size_t size);

/* Gives `action` some of `notes` as they are stored, from `offset` in a state area. */
ETS_MUST_CHECK ets_status ets_notes_put(ets_area area, uint32_t offset, const ets_note *notes,
                                        ets_note_set kinds, ets_note_action *action);

/* A note that is not whole gives zeros. Only a transient error is passed on. */
ETS_MUST_CHECK ets_status ets_note_read(ets_area area, uint32_t offset, ets_note *note,
                                        ets_note_kind kind);

/* True if a place in the log that starts with this byte is no record. */
static inline bool ets_is_half_a_note(uint8_t first)
{
    return first >= 0x80;
}

#endif
