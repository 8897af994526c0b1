#include "slot.h"

#include <string.h>

#include "ets/config.h"
#include "ets/port.h"

static uint32_t smaller(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

/* The bootloader's updates come in the application's slot. */
static ets_area area_of(uint32_t target)
{
    const bool own_slot = ETS_IMAGES > 1 && target < ETS_IMAGES;
    return own_slot ? ETS_AREA_OF(target, ETS_AREA_SECONDARY) : ETS_AREA_SECONDARY;
}

static const ets_extent *secondary(uint32_t target)
{
    return ETS_IMAGES > 1 && area_of(target) != ETS_AREA_SECONDARY
               ? &ets_port_more_areas()->area[area_of(target) - ETS_AREA_BOOTLOADER]
               : &ets_port_geometry()->area[ETS_AREA_SECONDARY];
}

uint32_t ets_slot_sector_size(uint32_t target)
{
    return secondary(target)->sector_size;
}

static ets_status read_update(uint32_t target, uint32_t offset, uint8_t *out, size_t size)
{
    ets_port_feed_watchdog();
    return ets_port_read(area_of(target), ets_update_offset_of(target) + offset, out, size);
}

static bool is_erased(const uint8_t *bytes, uint32_t size)
{
    const uint32_t erased = ets_port_geometry()->erased_value;
    for (uint32_t i = 0; i < size; i++) {
        if (bytes[i] != erased) {
            return false;
        }
    }
    return true;
}

/* What cannot be read is not blank. */
static bool is_blank(uint32_t target, uint32_t offset, uint32_t size)
{
    uint8_t bytes[ETS_SLOT_BLOCK];
    return read_update(target, offset, bytes, size) == ETS_OK && is_erased(bytes, size);
}

bool ets_slot_begins(uint32_t target, const uint8_t header[ETS_PULL_HEADER_SIZE])
{
    uint8_t stored[ETS_PULL_HEADER_SIZE];
    return read_update(target, 0, stored, sizeof stored) == ETS_OK &&
           memcmp(stored, header, sizeof stored) == 0;
}

bool ets_slot_find_resume(uint32_t target, const uint8_t header[ETS_PULL_HEADER_SIZE],
                          uint32_t size, uint32_t *offset)
{
    if (!ets_slot_begins(target, header) || !ets_can_request_update_of(target)) {
        return false;
    }
    uint32_t last = (size - 1) / ETS_SLOT_BLOCK * ETS_SLOT_BLOCK;
    while (last > 0 && is_blank(target, last, smaller(ETS_SLOT_BLOCK, size - last))) {
        last -= ETS_SLOT_BLOCK;
    }
    *offset = last > 0 ? last - ETS_SLOT_BLOCK : 0;
    return true;
}

static ets_status erase_sector(uint32_t target, uint32_t offset)
{
    ets_port_feed_watchdog();
    return ets_port_erase(area_of(target), offset);
}

ets_status ets_slot_erase(uint32_t target, uint32_t offset, uint32_t size)
{
    const uint32_t sector_size = secondary(target)->sector_size;
    const uint32_t last_sector = secondary(target)->size - sector_size;
    const uint32_t end = smaller(ets_update_offset_of(target) + size, last_sector);
    /* Upwards, so that the header goes first and a half-erased slot is not resumed. */
    uint32_t sector = (ets_update_offset_of(target) + offset) / sector_size * sector_size;
    for (; sector < end; sector += sector_size) {
        ETS_TRY(erase_sector(target, sector));
    }
    return erase_sector(target, last_sector);
}

ets_status ets_slot_discard(uint32_t target)
{
    return erase_sector(target, ets_update_offset_of(target));
}

ets_status ets_slot_store(uint32_t target, uint32_t offset, uint8_t block[ETS_SLOT_BLOCK],
                          uint32_t used)
{
    const ets_geometry *geometry = ets_port_geometry();
    /* At least 4, to keep the data that we hand to the port aligned. */
    const uint32_t word = geometry->write_size < 4 ? 4 : geometry->write_size;
    const uint32_t size = (used + word - 1) / word * word;
    memset(block + used, (int)geometry->erased_value, size - used);

    uint8_t stored[ETS_SLOT_BLOCK];
    const ets_status status = read_update(target, offset, stored, size);
    if (status != ETS_OK) {
        return status == ETS_ERR_UNREADABLE ? ETS_ERR_DIGEST : status;
    }
    /* Words whose data is all the erased value are never programmed: afterwards they would look
     * blank, and flash with ECC does not take a second write. */
    for (uint32_t start = 0; start < size;) {
        uint32_t end = start;
        for (; end < size && memcmp(stored + end, block + end, word) != 0; end += word) {
            if (!is_erased(stored + end, word)) {
                return ETS_ERR_DIGEST;
            }
        }
        ets_port_feed_watchdog();
        /* A word that a power cut touched may look blank, and still need an erase. */
        if (end > start &&
            ets_port_program(area_of(target), ets_update_offset_of(target) + offset + start,
                             block + start, end - start) != ETS_OK) {
            return ETS_ERR_DIGEST;
        }
        start = end + word;
    }
    return ETS_OK;
}
