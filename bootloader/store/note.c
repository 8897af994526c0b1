#include "store/note.h"

#include <string.h>

#include "store/crc32.h"
#include "store/flash.h"

#define FIRST_HALF 0x80U
#define SECOND_HALF 0xc0U

/* Each half has a record's size, and a first byte that no record has. */
typedef struct {
    uint32_t first_half;
    uint32_t number;
    uint8_t start[24];
    uint32_t second_half;
    uint8_t end[8];
    uint8_t reserved[16];
    uint32_t crc;
} stored_note;

_Static_assert(sizeof(stored_note) == 64, "the stored layout");

uint32_t ets_notes_size(ets_note_set kinds)
{
    uint32_t size = 0;

    for (; kinds != 0; kinds &= kinds - 1) {
        size += sizeof(stored_note);
    }
    return size;
}

ets_note_set ets_notes_present(const ets_note *notes)
{
    ets_note_set kinds = 0;

    for (unsigned kind = 0; kind < ETS_NOTE_KINDS; kind++) {
        kinds |= (uint32_t)(notes[kind].number != 0) << kind;
    }
    return kinds;
}

ets_status ets_notes_put(ets_area area, uint32_t offset, const ets_note *notes, ets_note_set kinds,
                         ets_note_action *action)
{
    for (uint32_t kind = 0; kind < ETS_NOTE_KINDS; kind++) {
        if ((kinds >> kind & 1U) == 0) {
            continue;
        }
        stored_note stored = {.first_half = FIRST_HALF + kind,
                              .number = notes[kind].number,
                              .second_half = SECOND_HALF + kind};

        memcpy(stored.start, notes[kind].value, sizeof stored.start);
        memcpy(stored.end, &notes[kind].value[sizeof stored.start], sizeof stored.end);
        stored.crc = ets_crc32(&stored, offsetof(stored_note, crc));
        ETS_TRY(action(area, offset, &stored, sizeof stored));
        offset += sizeof stored;
    }
    return ETS_OK;
}

ets_status ets_note_read(ets_area area, uint32_t offset, ets_note *note, ets_note_kind kind)
{
    stored_note stored;

    memset(note, 0, sizeof *note);
    ETS_TRY(ets_flash_read_anyway(area, offset, &stored, sizeof stored));
    if (stored.first_half == FIRST_HALF + kind &&
        stored.crc == ets_crc32(&stored, offsetof(stored_note, crc))) {
        note->number = stored.number;
        memcpy(note->value, stored.start, sizeof stored.start);
        memcpy(&note->value[sizeof stored.start], stored.end, sizeof stored.end);
    }
    return ETS_OK;
}
