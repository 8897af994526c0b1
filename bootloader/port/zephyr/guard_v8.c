/* The guard's regions on an ARMv8-M MPU. There, no region overrides another: an address that lies
 * in two of them, or in none, cannot be reached at all. So six regions tile the memory, and the
 * last two bar the stack's guard and the key by lying on top of those. */
#include "guard_v8.h"

#include "cortex_m.h"
#include "ets/port.h"
#include "map.h"
#include "store/flash.h"

#define MPU_RLAR 0xe000eda0
#define MPU_MAIR0 0xe000edc0
#define CTRL_ENABLE 0x1U
#define GRAIN 32U

#define RBAR_CODE 0x4U
#define RBAR_READ_ONLY 0x5U
#define RBAR_READ_WRITE 0x1U

/* Indexes into MAIR0, with the bit that enables a region. An STM32H5 faults if its factory data,
 * which lie beyond the flash, are read through the cache. */
#define RLAR_CACHED 0x1U
#define RLAR_UNCACHED 0x3U
#define RLAR_DEVICE 0x5U
#define MAIR0_ATTRIBUTES 0x0444aaU

#define DEVICES 0x40000000U /* all flash and RAM is below */

enum {
    BOOTLOADER,
    FLASH_BELOW,
    WINDOW,
    FLASH_ABOVE,
    OTHER_MEMORY,
    PERIPHERALS,
    STACK_GUARD = ETS_STACK_GUARD_REGION,
    KEY
};

_Static_assert((ETS_MAP_BOOTLOADER_START | ETS_MAP_BOOTLOADER_END | ETS_MAP_KEY_ADDRESS |
                ETS_MAP_KEY_END) %
                       GRAIN ==
                   0,
               "etsboot: the MPU needs the bootloader and key areas on multiples of 32 bytes");
_Static_assert(
    ETS_MAP_BOOTLOADER_END <= ETS_MAP_KEY_ADDRESS && ETS_MAP_FLASH_END < DEVICES,
    "etsboot: the MPU needs the key after the bootloader, and the flash in the first GiB");

/* `start` and `end` are multiples of GRAIN. If they are equal, the region holds nothing. */
static inline __attribute__((always_inline)) void
set_region(uint32_t number, uint32_t start, uint32_t end, uint32_t access, uint32_t kind)
{
    ETS_REGISTER(MPU_RNR) = number;
    ETS_REGISTER(MPU_RBAR) = start | access;
    ETS_REGISTER(MPU_RLAR) = (end - GRAIN) | kind;
}

/* The regions overlap meanwhile, but only in flash that nothing reads meanwhile. */
static inline __attribute__((always_inline)) void set_window(uint32_t start, uint32_t end)
{
    set_region(FLASH_BELOW, ETS_MAP_BOOTLOADER_END, start, RBAR_READ_ONLY, RLAR_CACHED);
    set_region(WINDOW, start, end, RBAR_READ_WRITE, RLAR_CACHED);
    set_region(FLASH_ABOVE, end, ETS_MAP_FLASH_END, RBAR_READ_ONLY, RLAR_CACHED);
}

/* All that it calls is inlined: until the MPU is on, a flipped bit in a return address could reach
 * a slot. */
__attribute__((flatten)) void ets_mpu_start(void)
{
    ETS_REGISTER(MPU_MAIR0) = MAIR0_ATTRIBUTES;
    set_region(BOOTLOADER, ETS_MAP_BOOTLOADER_START, ETS_MAP_BOOTLOADER_END, RBAR_CODE,
               RLAR_CACHED);
    set_window(ETS_MAP_FLASH_END, ETS_MAP_FLASH_END);
    set_region(OTHER_MEMORY, ETS_MAP_FLASH_END, DEVICES, RBAR_READ_WRITE, RLAR_UNCACHED);
    set_region(PERIPHERALS, DEVICES, 0, RBAR_READ_WRITE, RLAR_DEVICE);
    ETS_REGISTER(MPU_CTRL) = CTRL_ENABLE;
    ets_barrier();
    ets_port_hide_key(); /* last, so that its return is already under the MPU */
}

void ets_mpu_guard_stack(uint32_t base)
{
    set_region(STACK_GUARD, base, base + 64, RBAR_READ_ONLY, RLAR_UNCACHED);
}

void ets_mpu_open_flash(void)
{
    set_window(ETS_MAP_BOOTLOADER_END, ETS_MAP_FLASH_END);
}

void ets_port_allow_write(ets_area area, uint32_t offset, size_t size)
{
    const uint32_t first = ets_extent_of(area)->address + offset;
    uint32_t start = first & ~(GRAIN - 1);
    uint32_t end = (first + size + GRAIN - 1) & ~(GRAIN - 1);

    if (start < ETS_MAP_BOOTLOADER_END || end < start || end > ETS_MAP_FLASH_END) {
        start = end = ETS_MAP_FLASH_END; /* on an external chip */
    }
    set_window(start, end);
    ets_barrier();
}

void ets_port_hide_key(void)
{
    set_region(KEY, ETS_MAP_KEY_ADDRESS, ETS_MAP_KEY_END, RBAR_READ_ONLY, RLAR_CACHED);
    ets_barrier();
}

const void *ets_port_key(void)
{
    set_region(KEY, ETS_MAP_KEY_ADDRESS, ETS_MAP_KEY_END, RBAR_READ_ONLY, 0);
    ets_barrier();
    return (const void *)ETS_MAP_KEY_ADDRESS;
}
