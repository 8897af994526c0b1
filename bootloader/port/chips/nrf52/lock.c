/* The access control list of the nRF52820, nRF52833 and nRF52840. Each register takes one write
 * between resets. Regions 4 to 7 are left to the application. */
#include "board.h"
#include "cortex_m.h"
#include "ets/config.h"

#define ACL_ADDR(region) ETS_REGISTER(0x4001e800 + 16 * (region))
#define ACL_SIZE(region) ETS_REGISTER(0x4001e804 + 16 * (region))
#define ACL_PERM(region) ETS_REGISTER(0x4001e808 + 16 * (region))
#define ACL_NO_WRITE 2U
#define ACL_NO_READ 4U

/* Regions 0 to 2 cover the areas of those numbers, and region 3 the bootloader. */
#define REGION_COUNT 4U
_Static_assert(ETS_AREA_IDENTITY == 0 && ETS_AREA_KEY == 1 && ETS_AREA_STATE == 2,
               "region numbers");

static inline const ets_extent *more(ets_area area)
{
    return &ets_port_more_areas()->area[area - ETS_AREA_COUNT];
}

static inline ets_extent from_to(const ets_extent *first, const ets_extent *last)
{
    return (ets_extent){.address = first->address,
                        .size = last->address + last->size - first->address};
}

static ets_extent extent_of(uint32_t region)
{
    const ets_extent *areas = ets_port_geometry()->area;

    /* The other images' state areas must follow the application's. */
    if (ETS_IMAGES > 1 && region == ETS_AREA_STATE) {
        return from_to(&areas[region], more(ETS_AREA_OF(ETS_IMAGES - 1, ETS_AREA_STATE)));
    }
    /* Stage 0 has set region 3 already, up to the mailbox. So that goes with the identity. */
    if (ETS_SELF_UPDATE && region == ETS_AREA_IDENTITY) {
        return from_to(more(ETS_AREA_MAILBOX), &areas[region]);
    }
    if (ETS_SELF_UPDATE && region > ETS_AREA_STATE) {
        return (ets_extent){.size = more(ETS_AREA_MAILBOX)->address};
    }
    return region <= ETS_AREA_STATE ? areas[region]
                                    : (ets_extent){.size = areas[ETS_AREA_IDENTITY].address};
}

static uint32_t permissions_of(uint32_t region)
{
    return region == ETS_AREA_KEY ? ACL_NO_WRITE | ACL_NO_READ : ACL_NO_WRITE;
}

void ets_board_lock(void)
{
    for (uint32_t region = 0; region < REGION_COUNT; region++) {
        const ets_extent extent = extent_of(region);
        ACL_ADDR(region) = extent.address;
        ACL_SIZE(region) = extent.size;
        ACL_PERM(region) = permissions_of(region);
    }
    ets_barrier();
}

ets_status ets_board_check_lock(void)
{
    uint32_t difference = 0;
    for (uint32_t region = 0; region < REGION_COUNT; region++) {
        const ets_extent extent = extent_of(region);
        difference |= ACL_ADDR(region) ^ extent.address;
        difference |= ACL_SIZE(region) ^ extent.size;
        difference |= ACL_PERM(region) ^ permissions_of(region);
    }
    return difference == 0 ? ETS_OK : ETS_ERR_FAULT;
}
