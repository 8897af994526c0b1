#include "slot.h"

#include <string.h>

#include "ets/port.h"

static uint32_t smaller(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static const ets_extent *secondary(void)
{
    return &ets_port_geometry()->area[ETS_AREA_SECONDARY];
}

static ets_status read_update(uint32_t offset, uint8_t *out, size_t size)
{
    ets_port_feed_watchdog();
    return ets_port_read(ETS_AREA_SECONDARY, ets_update_offset() + offset, out, size);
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
static bool is_blank(uint32_t offset, uint32_t size)
{
    uint8_t bytes[ETS_SLOT_BLOCK];
    return read_update(offset, bytes, size) == ETS_OK && is_erased(bytes, size);
}

bool ets_slot_begins(const uint8_t header[ETS_PULL_HEADER_SIZE])
{
    uint8_t stored[ETS_PULL_HEADER_SIZE];
    return read_update(0, stored, sizeof stored) == ETS_OK &&
           memcmp(stored, header, sizeof stored) == 0;
}

bool ets_slot_find_resume(const uint8_t header[ETS_PULL_HEADER_SIZE], uint32_t size,
                          uint32_t *offset)
{
    if (!ets_slot_begins(header) || !ets_can_request_update()) {
        return false;
    }
    uint32_t last = (size - 1) / ETS_SLOT_BLOCK * ETS_SLOT_BLOCK;
    while (last > 0 && is_blank(last, smaller(ETS_SLOT_BLOCK, size - last))) {
        last -= ETS_SLOT_BLOCK;
    }
    *offset = last > 0 ? last - ETS_SLOT_BLOCK : 0;
    return true;
}

static ets_status erase_sector(uint32_t offset)
{
    ets_port_feed_watchdog();
    return ets_port_erase(ETS_AREA_SECONDARY, offset);
}

ets_status ets_slot_erase(uint32_t offset, uint32_t size)
{
    const uint32_t sector_size = secondary()->sector_size;
    const uint32_t last_sector = secondary()->size - sector_size;
    const uint32_t end = smaller(ets_update_offset() + size, last_sector);
    /* Upwards, so that the header goes first and a half-erased slot is not resumed. */
    uint32_t sector = (ets_update_offset() + offset) / sector_size * sector_size;
    for (; sector < end; sector += sector_size) {
        ETS_TRY(erase_sector(sector));
    }
    return erase_sector(last_sector);
}

ets_status ets_slot_discard(void)
{
    return erase_sector(ets_update_offset());
}

ets_status ets_slot_store(uint32_t offset, uint8_t block[ETS_SLOT_BLOCK], uint32_t used)
{
    const ets_geometry *geometry = ets_port_geometry();
    /* At least 4, to keep the data that we hand to the port aligned. */
    const uint32_t word = geometry->write_size < 4 ? 4 : geometry->write_size;
    const uint32_t size = (used + word - 1) / word * word;
    memset(block + used, (int)geometry->erased_value, size - used);

    uint8_t stored[ETS_SLOT_BLOCK];
    const ets_status status = read_update(offset, stored, size);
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
            ets_port_program(ETS_AREA_SECONDARY, ets_update_offset() + offset + start,
                             block + start, end - start) != ETS_OK) {
            return ETS_ERR_DIGEST;
        }
        start = end + word;
    }
    return ETS_OK;
}
