/* The core's areas on top of a board's flash operations. */
#include <stdbool.h>

#include "board.h"
#include "cortex_m.h"
#include "ecc.h"
#include "ets/config.h"
#include "ets/key_areas.h"
#include "external_slot.h"
#include "map.h"

#define EXTENT(name)                                                                  \
    {                                                                                 \
        ETS_MAP_##name##_ADDRESS, ETS_MAP_##name##_SIZE, ETS_MAP_##name##_SECTOR_SIZE \
    }
#define AREA(name) [ETS_AREA_##name] = EXTENT(name)
#define MORE_AREAS (ETS_SELF_UPDATE || ETS_IMAGES > 1)
#define AREA_END (MORE_AREAS ? ETS_AREA_OF(ETS_IMAGES, ETS_AREA_STATE) : ETS_AREA_COUNT)
#define IMAGE(number) EXTENT(STATE##number), EXTENT(PRIMARY##number), EXTENT(SECONDARY##number)

static const ets_build_record record = {
    ETS_BUILD,
    .geometry.area = {AREA(IDENTITY), AREA(KEY), AREA(STATE), AREA(PRIMARY), AREA(SECONDARY)},
    .geometry.write_size = ETS_MAP_WRITE_SIZE,
    .geometry.erased_value = ETS_MAP_ERASED_VALUE,
};

const ets_geometry *ets_port_geometry(void)
{
    return &record.geometry;
}

#if MORE_AREAS
static const ets_area_record more = {
    ETS_AREAS,
    .area =
        {
#if ETS_SELF_UPDATE
            EXTENT(REPLACEABLE),
            EXTENT(MAILBOX),
#else
            {0},
            {0},
#endif
#if ETS_IMAGES > 1
            IMAGE(1),
#endif
#if ETS_IMAGES > 2
            IMAGE(2),
#endif
#if ETS_IMAGES > 3
            IMAGE(3),
#endif
        },
};

const ets_area_record *ets_port_more_areas(void)
{
    return &more;
}
#endif

const void *ets_port_identity(void)
{
    return (const void *)ETS_MAP_IDENTITY_ADDRESS;
}

static inline const ets_extent *extent_of(ets_area area)
{
    return MORE_AREAS && area >= ETS_AREA_COUNT
               ? &ets_port_more_areas()->area[area - ETS_AREA_COUNT]
               : &record.geometry.area[area];
}

static bool within(ets_area area, uint32_t offset, size_t size, bool reading)
{
    if ((area < ETS_AREA_STATE && !ets_key_area_in_reach(area, reading)) || area >= AREA_END ||
        (MORE_AREAS && area == ETS_AREA_BOOTLOADER && !reading)) {
        return false;
    }
    const uint32_t limit = extent_of(area)->size;
    return offset <= limit && size <= limit - offset;
}

/* A macro, so that a board without such a slot needs none of its functions at any optimisation. */
#define EXTERNAL(area) (ETS_MAP_EXTERNAL_SLOT && (area) == ETS_AREA_SECONDARY)

ets_status ets_port_read(ets_area area, uint32_t offset, void *out, size_t size)
{
    if (!within(area, offset, size, true)) {
        return ETS_ERR_FLASH;
    }
    if (EXTERNAL(area)) {
        return ets_external_read(extent_of(area)->address + offset, out, size);
    }
    const uint32_t begun = ets_ecc_begin();
    const uint8_t *from = (const uint8_t *)(extent_of(area)->address + offset);
    uint8_t *to = out;
    if (size >= ETS_COPY_BLOCK && ((uintptr_t)from | (uintptr_t)to) % 4 == 0) {
        const size_t whole = size - size % ETS_COPY_BLOCK;

        ets_copy_blocks(to, from, whole);
        to += whole;
        from += whole;
        size -= whole;
    }
    for (; size >= 4; size -= 4, to += 4, from += 4) {
        *(ets_loose_word *)to = *(const ets_loose_word *)from;
    }
    while (size-- > 0) {
        *to++ = *from++;
    }
    return ets_ecc_end(begun);
}

ets_status ets_port_program(ets_area area, uint32_t offset, const void *data, size_t size)
{
    if (!within(area, offset, size, false) || (offset | size) % ETS_MAP_WRITE_SIZE != 0) {
        return ETS_ERR_FLASH;
    }
    if (EXTERNAL(area)) {
        return ets_external_program(extent_of(area)->address + offset, data, size);
    }
    return ets_board_program(extent_of(area)->address + offset, data, size);
}

ets_status ets_port_erase(ets_area area, uint32_t offset)
{
    if (!within(area, offset, 1, false) || offset % extent_of(area)->sector_size != 0) {
        return ETS_ERR_FLASH;
    }
    const ets_extent *extent = extent_of(area);
    if (EXTERNAL(area)) {
        return ets_external_erase(extent->address + offset);
    }
    ETS_TRY(ets_board_erase(extent->address + offset));

    /* A worn cell fails silently on most chips. The core reads back only what it programs. */
    const uint32_t blank = ETS_MAP_ERASED_VALUE * 0x01010101U;
    const volatile uint32_t *word = (const volatile uint32_t *)(extent->address + offset);
    const volatile uint32_t *const end = word + extent->sector_size / 4;
    const uint32_t begun = ets_ecc_begin();
    uint32_t all = blank;
    do {
#pragma GCC unroll 16
        for (size_t i = 0; i < 16; i++) {
            all = blank != 0 ? all & word[i] : all | word[i];
        }
        word += 16;
    } while (word != end);
    return ets_ecc_end(begun) == ETS_OK && all == blank ? ETS_OK : ETS_ERR_FLASH;
}
