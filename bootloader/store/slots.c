#include "store/slots.h"

#include "ets/config.h"
#include "store/flash.h"
#include "store/layout.h"

/* What store/layout.h asks for, from the variables `geometry` and `slots`. */
#define AREA_STATE (ETS_IMAGES > 1 ? (ets_area)(slots.primary - 1) : ETS_AREA_STATE)
#define AREA_PRIMARY slots.primary
#define AREA_SECONDARY slots.secondary
#define EXTENT(which) (ETS_IMAGES > 1 ? ets_extent_of(which) : &geometry->area[which])
#define ETS_SIZE(name) EXTENT(AREA_##name)->size
#define ETS_SECTOR_SIZE(name) EXTENT(AREA_##name)->sector_size
#define ETS_WRITE_SIZE(name) geometry->write_size

#define REQUIRE(condition, reason) \
    if (!(condition)) {            \
        return ETS_ERR_GEOMETRY;   \
    }

ets_status ets_slots_check(ets_slots slots)
{
    const ets_geometry *geometry = ets_port_geometry();

    ETS_LAYOUT_RULES(REQUIRE)
    REQUIRE(ETS_SIZE(STATE) == geometry->area[ETS_AREA_STATE].size, "every state area has one size")
    return geometry->erased_value == 0xff || geometry->erased_value == 0x00 ? ETS_OK
                                                                            : ETS_ERR_GEOMETRY;
}

uint32_t ets_slots_stride(ets_slots slots)
{
    const ets_geometry *geometry = ets_port_geometry();

    return ETS_STRIDE;
}

uint32_t ets_slots_update_offset(ets_slots slots)
{
    const ets_geometry *geometry = ets_port_geometry();

    return ETS_UPDATE_OFFSET;
}

uint32_t ets_slots_limit(ets_slots slots)
{
    const ets_geometry *geometry = ets_port_geometry();

    return ETS_UPDATE_LIMIT;
}

uint32_t ets_slots_staging_offset(ets_slots slots, uint32_t package_size)
{
    return ets_round_up(ets_slots_update_offset(slots) + package_size, ets_slots_stride(slots));
}

uint32_t ets_last_sector(ets_area slot)
{
    return ets_extent_of(slot)->size - ets_extent_of(slot)->sector_size;
}
