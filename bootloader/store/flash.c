#include "store/flash.h"

#include <string.h>

#include "crypto/secure.h"
#include "store/layout.h"

#define AREAS 16U /* a power of two, so that no faulty area leads out of the array */

static uint32_t changes;
static uint32_t changes_by_area[AREAS];

uint32_t ets_flash_changes_in(ets_area area)
{
    return changes_by_area[area % AREAS];
}

uint32_t ets_flash_changes(void)
{
    return changes;
}

/* Only a backup needs to know which area it was. */
static void count_change_in(ets_area area)
{
    changes_by_area[area % AREAS] += !ETS_OVERWRITE;
}

ets_status ets_flash_read(ets_area area, uint32_t offset, void *out, size_t size)
{
    ets_status status = ETS_ERR_FLASH;

    if (size > 1) { /* the parser reads CBOR heads by the byte, a few at a time */
        ets_port_feed_watchdog();
    }
    for (unsigned attempt = 0; attempt < ETS_ATTEMPTS && status == ETS_ERR_FLASH; attempt++) {
        status = ets_port_read(area, offset, out, size);
    }
    return status;
}

ets_status ets_flash_read_anyway(ets_area area, uint32_t offset, void *out, size_t size)
{
    const ets_status status = ets_flash_read(area, offset, out, size);

    if (status != ETS_ERR_UNREADABLE) {
        return status;
    }
    memset(out, 0, size);
    return ETS_OK;
}

/* Reads `room` bytes at a time, behind one erased word. They are blank if each word equals the
 * last. */
static ets_status check_blank(ets_area area, uint32_t offset, size_t size, uint32_t *words,
                              uint32_t room)
{
    words[0] = ets_port_geometry()->erased_value * 0x01010101U;
    for (uint32_t done = 0; done < size; done += room) {
        const uint32_t count = ets_min((uint32_t)size - done, room);

        if (ets_flash_read(area, offset + done, &words[1], count) != ETS_OK ||
            memcmp(&words[0], &words[1], count) != 0) {
            ets_wipe(&words[1], count); /* may be plain firmware */
            return ETS_ERR_FLASH;
        }
    }
    return ETS_OK;
}

/* Not inlined, so that an application, which writes only trailers, does not need this much stack.
 */
__attribute__((noinline)) static ets_status check_long_blank(ets_area area, uint32_t offset,
                                                             size_t size)
{
    uint32_t words[1 + ETS_COPY_SIZE / 4];

    return check_blank(area, offset, size, words, ETS_COPY_SIZE);
}

ets_status ets_flash_check_blank(ets_area area, uint32_t offset, size_t size)
{
    uint32_t words[1 + ETS_WRITE_SIZE_MAX / 4];

    return size > ETS_TRAILER_ROOM ? check_long_blank(area, offset, size)
                                   : check_blank(area, offset, size, words, ETS_WRITE_SIZE_MAX);
}

ets_status ets_flash_compare(ets_area area, uint32_t offset, const void *data, size_t size)
{
    uint32_t stored[64]; /* may hold plain firmware */
    ets_status status = ETS_OK;

    for (uint32_t done = 0; done < size && status == ETS_OK; done += sizeof stored) {
        const uint32_t count = ets_min((uint32_t)size - done, sizeof stored);

        if (ets_flash_read(area, offset + done, stored, count) != ETS_OK ||
            memcmp(stored, (const uint8_t *)data + done, count) != 0) {
            status = ETS_ERR_FLASH;
        }
    }
    ets_wipe(stored, sizeof stored);
    return status;
}

ets_status ets_flash_program(ets_area area, uint32_t offset, const void *data, size_t size)
{
    /* A write that a fault sent over a record could lower the floor, and one over the old image's
     * TLVs would be backed up unencrypted. If `offset` is wrong by now, the place is not blank; if
     * it goes wrong later, the port bars the write. */
    ets_port_allow_write(area, offset, size);
    /* A longer write could take all the shares of a key from the stack. */
    ETS_RECHECK(size <= ETS_COPY_SIZE, true);
    ETS_TRY(ets_flash_check_blank(area, offset, size));
    changes += area != ETS_AREA_STATE;
    count_change_in(area);
    ets_port_feed_watchdog();
    ETS_TRY(ets_port_program(area, offset, data, size));
    return ets_flash_compare(area, offset, data, size);
}

ets_status ets_flash_erase(ets_area area, uint32_t from, uint32_t to)
{
    for (; from < to; from += ets_extent_of(area)->sector_size) {
        changes++;
        count_change_in(area);
        ets_port_allow_write(area, from, ets_extent_of(area)->sector_size);
        ets_port_feed_watchdog();
        ETS_TRY(ets_port_erase(area, from));
    }
    return ETS_OK;
}

ets_status ets_flash_copy(ets_area area, uint32_t base, const ets_source *source, uint32_t from,
                          uint32_t to)
{
    const ets_geometry *geometry = ets_port_geometry();
    uint32_t words[ETS_COPY_SIZE / 4]; /* may hold plain firmware */
    uint8_t *buffer = (uint8_t *)words;
    ets_status status = ETS_OK;

    while (from < to && status == ETS_OK) {
        /* Each piece is within one aligned block, which a port can let through exactly. */
        const uint32_t size = ets_min(to - from, ETS_COPY_SIZE - (base + from) % ETS_COPY_SIZE);
        const uint32_t padded = ets_round_up(size, geometry->write_size);

        /* All of it, or a read that a fault skipped would have the stack's leavings written. */
        memset(buffer, (int)geometry->erased_value, padded);
        status = source->read(source, from, buffer, size);
        if (status == ETS_OK) {
            status = ets_flash_program(area, base + from, buffer, padded);
        }
        from += size;
    }
    ets_wipe(words, sizeof words);
    return status;
}

bool ets_flash_blank(const void *data, size_t size)
{
    const uint32_t erased_value = ets_port_geometry()->erased_value;

    for (size_t i = 0; i < size; i++) {
        if (((const uint8_t *)data)[i] != erased_value) {
            return false;
        }
    }
    return true;
}

static ets_status read_area(const ets_source *source, uint32_t offset, uint8_t *out, size_t size)
{
    const ets_flash_source *self = (const ets_flash_source *)source;

    return ets_flash_read(self->area, self->base + offset, out, size);
}

ets_flash_source ets_flash_source_at(ets_area area, uint32_t base, uint32_t limit)
{
    return (ets_flash_source){{read_area, limit}, area, base};
}
