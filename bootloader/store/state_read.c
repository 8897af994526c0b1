#include <string.h>

#include "crypto/secure.h"
#include "store/crc32.h"
#include "store/flash.h"
#include "store/state.h"
#include "store/tail.h"

uint32_t ets_bank_size(void)
{
    return ets_extent_of(ETS_AREA_STATE)->size / 2;
}

uint32_t ets_copy_size(const ets_shape *shape)
{
    return shape->tlvs == 0 ? 0 : ETS_HEADER_SIZE + shape->tlvs;
}

uint32_t ets_log_start(const ets_shape *shape)
{
    return ets_round_up(sizeof(ets_bank_header) + ets_copy_size(shape), sizeof(ets_record));
}

/* A bank's first record and all its notes must fit twice. Otherwise the next boot would erase the
 * other bank while this one rests on one record, which may be weak. */
int32_t ets_state_room(const ets_state *state, const ets_fields *fields)
{
    uint32_t log = (ets_is_format_2(fields) || ETS_IMAGES > 1 ? 26 : 8) * sizeof(ets_record);

    if (ETS_NOTES) {
        const ets_note_set lasting = ets_notes_present(state->notes) & ~(1U << ETS_NOTE_FAILURES);

        log += 2 * ets_notes_size(lasting >> ETS_NOTE_PLACES) + ets_tail_size(state);
    }
    return (int32_t)(ets_bank_size() - log - ets_log_start(&fields->shape));
}

void ets_bank_history(ets_history *history, const ets_bank_header *header)
{
    history->revoked = header->revoked;
    memcpy(history->marks, header->marks, sizeof header->marks);
    history->checksum = ets_history_checksum(history);
}

void ets_record_apply(ets_history *history, const ets_record *record)
{
    if (record->signers != 0) {
        ets_history_add(history, record->sequence, record->signers, record->revokes);
    }
}

/* Reads a header or a record, both of which end in their CRC. ETS_ERR_STATE: it is not whole. */
static ets_status read_checked(ets_area area, uint32_t offset, void *out, size_t size)
{
    uint32_t crc;

    ETS_TRY(ets_flash_read(area, offset, out, size));
    memcpy(&crc, (const uint8_t *)out + size - sizeof crc, sizeof crc);
    return crc == ets_crc32(out, size - sizeof crc) ? ETS_OK : ETS_ERR_STATE;
}

/* The same for a record. Notes are most of some logs, so no CRC is spent on them. */
static ets_status read_record(ets_area area, uint32_t offset, ets_record *record)
{
    if (ETS_NOTES) {
        ETS_TRY(ets_flash_read(area, offset, record, sizeof *record));
        if (ets_is_half_a_note(record->image)) {
            return ETS_ERR_STATE;
        }
    }
    return read_checked(area, offset, record, sizeof *record);
}

/* Updates where the last note of each kind is, for a record at `offset`. */
static void locate_notes(uint32_t places[ETS_NOTE_KINDS], uint32_t offset, ets_note_set kinds)
{
    for (unsigned kind = 0; kind < ETS_NOTE_KINDS; kind++) {
        if ((kinds >> kind & 1U) != 0) {
            places[kind] = offset - ets_notes_size(kinds >> kind);
        }
    }
}

/* They count as unsaved. If the write of their record was cut at the very end, that may read as
 * whole now and as torn later, so a boot's first record carries them all again. */
static ets_status read_notes(ets_state *state, const uint32_t places[ETS_NOTE_KINDS])
{
    for (unsigned kind = 0; kind < ETS_NOTE_KINDS; kind++) {
        if (places[kind] != 0 && places[kind] < state->next) {
            state->unsaved |= 1U << kind;
            ETS_TRY(ets_note_read(ets_state_area(state), state->bank + places[kind],
                                  &state->notes[kind], kind));
        }
    }
    return ETS_ADD_TRUST ? ets_anchors_locate(state) : ETS_OK;
}

/* Builds the state from a bank's header and log. ETS_ERR_STATE if the log has no whole record yet.
 */
static ets_status replay(ets_state *state, uint32_t image, uint32_t bank,
                         const ets_bank_header *header)
{
    uint32_t places[ETS_NOTE_KINDS] = {0};
    ets_status found = ETS_ERR_STATE;

    if (header->journal.new_shape.tlvs > ets_bank_size()) {
        return ETS_ERR_STATE; /* or the log's start could wrap round */
    }
    memset(state, 0, sizeof *state);
    ets_bank_history(&state->history, header);
    state->journal = header->journal;
    state->generation = header->generation;
    state->bank = bank;
    state->image = image;

    for (state->next = ets_log_start(&header->journal.new_shape); state->next < ets_bank_size();
         state->next += sizeof(ets_record)) {
        ets_record record;
        const ets_status status = read_record(ets_state_area(state), bank + state->next, &record);

        if (ets_transient(status)) {
            return status; /* skipping a record that may be good could lower the floor */
        }
        if (status != ETS_ERR_UNREADABLE && ets_flash_blank(&record, sizeof record)) {
            break;
        }
        if (status == ETS_OK && record.image == 0) {
            state->last = record;
            ets_record_apply(&state->history, &record);
            if (ETS_NOTES) {
                locate_notes(places, state->next, record.notes);
            }
            found = ETS_OK;
        }
    }
    return ETS_NOTES && found == ETS_OK ? read_notes(state, places) : found;
}

__attribute__((noinline)) ets_status ets_state_read(ets_state *state, uint32_t image)
{
    const ets_area area = ETS_AREA_OF(image, ETS_AREA_STATE);
    ets_bank_header headers[2];
    bool valid[2];

    for (unsigned i = 0; i < 2; i++) {
        const ets_status status =
            read_checked(area, i * ets_bank_size(), &headers[i], sizeof headers[i]);

        if (ets_transient(status)) {
            return status;
        }
        const bool whole = status == ETS_OK && headers[i].magic == ETS_STATE_MAGIC;

        /* Going by the other bank instead could lower the floor, or forget a revocation. */
        if (whole && headers[i].version > ETS_STATE_VERSION) {
            return ETS_ERR_STATE_TOO_NEW;
        }
        valid[i] = whole && headers[i].version == ETS_STATE_VERSION;
    }

    const unsigned newer = valid[1] && (!valid[0] || headers[1].generation > headers[0].generation);
    const unsigned older = 1 - newer;
    ets_status status = ETS_ERR_STATE;

    if (valid[newer]) {
        status = replay(state, image, newer * ets_bank_size(), &headers[newer]);
    }
    if (status == ETS_ERR_STATE && valid[older]) {
        status = replay(state, image, older * ets_bank_size(), &headers[older]);
    }
    return status;
}

static ets_status load(ets_state *state, uint32_t image)
{
    ETS_TRY(ets_state_read(state, image));
    for (unsigned pass = 1; pass < ETS_VERIFICATIONS; pass++) {
        ets_state again;

        ETS_RECHECK(ets_state_read(&again, image), ETS_OK);
        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a fault may hit any byte */
        ETS_RECHECK(memcmp(state, &again, sizeof again), 0);
    }
    state->loaded = ETS_OK;
    return ETS_OK;
}

ets_status ets_state_load(ets_state *state)
{
    return load(state, 0);
}

#if ETS_IMAGES > 1
ets_status ets_state_load_other(ets_state *state, uint32_t image, ets_state *main)
{
    ETS_TRY(load(state, image));
    state->main = main;
    ets_anchors_follow_main(state);
    return ETS_OK;
}

bool ets_state_is_firm(const ets_state *state)
{
    const uint32_t back = 2 * (uint32_t)sizeof(ets_record) + ets_notes_size(state->last.notes);
    ets_record before;

    return state->next >= ets_log_start(&state->journal.new_shape) + back &&
           read_record(ets_state_area(state), state->bank + state->next - back, &before) ==
               ETS_OK &&
           memcmp(&before, &state->last, offsetof(ets_record, notes)) == 0;
}
#endif

static ets_status read_copy(const ets_source *source, uint32_t offset, uint8_t *out, size_t size)
{
    const ets_state *state = ((const ets_state_source *)source)->state;
    const ets_shape *shape = &state->journal.new_shape;

    if (offset >= ets_body_end(shape)) {
        offset -= ets_body_end(shape) - ETS_HEADER_SIZE;
    } else if (offset + size > ETS_HEADER_SIZE) {
        return ETS_ERR_STATE;
    }
    if (offset + size > ets_copy_size(shape)) {
        return ETS_ERR_STATE;
    }
    return ets_flash_read(ets_state_area(state),
                          state->bank + (uint32_t)sizeof(ets_bank_header) + offset, out, size);
}

ets_state_source ets_state_copy(const ets_state *state)
{
    return (ets_state_source){{read_copy, ets_package_size(&state->journal.new_shape)}, state};
}
