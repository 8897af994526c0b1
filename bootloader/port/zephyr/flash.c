/* The flash, through Zephyr's drivers. The application links this too. */
#include <zephyr/drivers/flash.h>

#include "ets/key_areas.h"
#include "ets/port.h"
#include "external.h"
#include "interrupts.h"
#include "layout.h"
#include "pages.h"
#include "port/chips/ecc.h"
#include "store/flash.h"

#ifdef CONFIG_FLASH_SIMULATOR
#include <zephyr/drivers/flash/flash_simulator.h>
#endif

#define IN_BOOTLOADER IS_ENABLED(CONFIG_MCUBOOT)

static const uint32_t offsets[] = {
    [ETS_AREA_IDENTITY] = ETS_OFFSET(IDENTITY),
    [ETS_AREA_KEY] = ETS_OFFSET(KEY),
    [ETS_AREA_STATE] = ETS_OFFSET(STATE),
    [ETS_AREA_PRIMARY] = ETS_OFFSET(PRIMARY),
    [ETS_AREA_SECONDARY] = ETS_OFFSET(SECONDARY),
#if ETS_SELF_UPDATE
    [ETS_AREA_BOOTLOADER] = ETS_STAGE0_PAGE,
    [ETS_AREA_MAILBOX] = ETS_MAILBOX_OFFSET,
#endif
#if ETS_IMAGES > 1
    [ETS_AREA_OF(1, ETS_AREA_STATE)] = ETS_OFFSET(STATE1),
    [ETS_AREA_OF(1, ETS_AREA_PRIMARY)] = ETS_OFFSET(PRIMARY1),
    [ETS_AREA_OF(1, ETS_AREA_SECONDARY)] = ETS_OFFSET(SECONDARY1),
#endif
};

/* Macros, so that external.c need not be linked where the bootloader does not use it. */
#define IS_EXTERNAL(area) (!ETS_IS_INTERNAL(SECONDARY) && (area) == ETS_AREA_SECONDARY)
#define IS_TIMED(area) (IN_BOOTLOADER && IS_EXTERNAL(area))

/* In the bootloader this is a constant, so that no fault here can send bytes off the chip. */
static const struct device *device_of(ets_area area)
{
    return !IN_BOOTLOADER && IS_EXTERNAL(area) ? ETS_DEVICE(SECONDARY) : ETS_DEVICE(PRIMARY);
}

/* The drivers know only the whole chip, in which the key lies too. And one whose chip did not
 * answer at the start must not be called. */
static bool reachable(ets_area area, uint32_t offset, size_t size, bool reading)
{
    if (area >= ARRAY_SIZE(offsets) || (area == ETS_AREA_BOOTLOADER && !reading) ||
        (area < ETS_AREA_STATE && !ets_key_area_in_reach(area, reading))) {
        return false;
    }
    if (IS_EXTERNAL(area) && !device_is_ready(ETS_DEVICE(SECONDARY))) {
        return false;
    }
    const uint32_t limit = ets_extent_of(area)->size;
    return offset <= limit && size <= limit - offset;
}

#ifdef CONFIG_MCUBOOT
/* external.c checks its own chip. */
static bool pages_match(ets_area area)
{
    return IS_EXTERNAL(area) || ets_pages_match(area, device_of(area), offsets[area]);
}

/* Some drivers erase every page that a range touches. So if any area's pages are not as the build
 * assumed, the bootloader changes nothing at all, and no swap begins. */
static bool may_change(void)
{
    static bool checked, matched;

    if (!checked) {
        checked = true;
        matched = true;
        for (ets_area area = ETS_AREA_STATE; area < ARRAY_SIZE(offsets); area++) {
            matched = matched && (ets_extent_of(area)->size == 0 || pages_match(area));
        }
        if (!matched) {
            ets_port_log("etsboot: the flash has another geometry");
        }
    }
    return matched;
}
#else
static bool may_change(void)
{
    return true;
}
#endif

static ets_status result(int error)
{
    return error == 0 ? ETS_OK : ETS_ERR_FLASH;
}

ets_status ets_port_read(ets_area area, uint32_t offset, void *out, size_t size)
{
    if (!reachable(area, offset, size, true)) {
        return ETS_ERR_FLASH;
    }
    if (IS_TIMED(area)) {
        return ets_external_read(offset, out, size);
    }
    if (IS_EXTERNAL(area)) {
        return result(flash_read(device_of(area), offsets[area] + offset, out, size));
    }
    return ets_ecc_read(device_of(area), offsets[area] + offset, out, size);
}

ets_status ets_port_program(ets_area area, uint32_t offset, const void *data, size_t size)
{
    if (!reachable(area, offset, size, false) || !may_change()) {
        return ETS_ERR_FLASH;
    }
    if (IS_TIMED(area)) {
        return ets_external_program(area, offset, data, size);
    }
    ets_interrupts_allow();
    const int error = flash_write(device_of(area), offsets[area] + offset, data, size);
    ets_interrupts_bar();
    return result(error);
}

ets_status ets_port_erase(ets_area area, uint32_t offset)
{
    if (!reachable(area, offset, 1, false) || !may_change()) {
        return ETS_ERR_FLASH;
    }
#if defined(CONFIG_MCUBOOT) && ETS_KEY_ON_DEVICE
    /* These two may share a page with others, and are then never erased. */
    if (area < ETS_AREA_STATE && !pages_match(area)) {
        return ETS_ERR_FLASH;
    }
#endif
    if (IS_TIMED(area)) {
        return ets_external_erase(offset);
    }
    const size_t size = ets_extent_of(area)->sector_size;

    ets_interrupts_allow();
    const int error = flash_erase(device_of(area), offsets[area] + offset, size);
    ets_interrupts_bar();
    return result(error);
}

#ifdef CONFIG_FLASH_SIMULATOR
static const void *simulated(uint32_t offset)
{
    size_t size;

    return (const uint8_t *)flash_simulator_get_memory(ETS_DEVICE(PRIMARY), &size) + offset;
}

const void *ets_port_identity(void)
{
    return simulated(ETS_OFFSET(IDENTITY));
}

const void *ets_port_state(void)
{
    return simulated(ETS_OFFSET(STATE));
}
#else
const void *ets_port_identity(void)
{
    return (const void *)ETS_ADDRESS(IDENTITY);
}
#endif
