#include "mpu.h"

#include "cortex_m.h"
#include "ets/port.h"
#include "map.h"
#include "store/flash.h"

#define CTRL_ENABLE_OVER_DEFAULT_MAP 0x5U
#define SMALLEST_REGION 32U
#define RBAR_SELECT 0x10U
#define RASR_ENABLE 0x1U
#define RASR_NORMAL_MEMORY (1U << 17)
#define RASR_READ_WRITE (3U << 24)
#define RASR_READ_ONLY (6U << 24)
#define RASR_NO_EXECUTE (1U << 28)

/* A later region overrides an earlier one. So they come in this order: the background, the flash,
 * the window, the bootloader, any of the port's own, and at the top the key. They are set by
 * straight-line stores, since one fault in a loop over a table could make it read the key. */
#define LAST_REGION 7U
#define DATA(...) set_region(++number, __VA_ARGS__, RASR_READ_ONLY | RASR_NO_EXECUTE | RASR_ENABLE);
#define CODE(...) set_region(++number, __VA_ARGS__, RASR_READ_ONLY | RASR_ENABLE);
#define BAR(...) set_region(number--, __VA_ARGS__, RASR_NO_EXECUTE | RASR_ENABLE);
#define OPEN(...) set_region(number--, __VA_ARGS__, 0);

static inline __attribute__((always_inline)) void set_region(uint32_t number, uint32_t base,
                                                             uint32_t log2_size,
                                                             uint32_t eighths_off, uint32_t access)
{
    ETS_REGISTER(MPU_RBAR) = base | RBAR_SELECT | number;
    ETS_REGISTER(MPU_RASR) = access | RASR_NORMAL_MEMORY | eighths_off << 8 | (log2_size - 1) << 1;
}

/* All that it calls is inlined: until the MPU is on, a flipped bit in a return address could reach
 * a slot. */
__attribute__((flatten)) void ets_mpu_start(void)
{
    uint32_t number = 0;
    /* The first GiB holds all flash and RAM. */
    set_region(number, 0, 30, 0, RASR_READ_WRITE | RASR_NO_EXECUTE | RASR_ENABLE);
    ETS_MAP_MPU_FLASH(DATA)
    number = ETS_MPU_WINDOW_REGION;
    ETS_MAP_MPU_BOOTLOADER(CODE)
    ETS_REGISTER(MPU_CTRL) = CTRL_ENABLE_OVER_DEFAULT_MAP;
    ets_barrier();
    ets_port_hide_key(); /* last, so that its return is already under the MPU */
}

#ifdef ETS_MPU_KEEPS_WINDOW
static uint32_t window_address, window_size;

bool ets_mpu_window_holds(uint32_t address, size_t size)
{
    return size <= window_size && address - window_address <= window_size - size;
}
#endif

/* The window is the smallest region that holds all of the range. */
void ets_port_allow_write(ets_area area, uint32_t offset, size_t size)
{
#ifdef ETS_MPU_KEEPS_WINDOW
    window_address = ets_extent_of(area)->address + offset;
    window_size = size;
#endif
    if (ETS_MPU_WINDOW_REGION == 0) {
        return; /* the layout left no regions for it */
    }
    const uint32_t first = ets_extent_of(area)->address + offset;
    const uint32_t last = first + size - 1;
    const uint32_t log2_size = 32 - (uint32_t)__builtin_clz((first ^ last) | (SMALLEST_REGION - 1));

    /* Off first, or it would have its new base with its old size for a moment. */
    ETS_REGISTER(MPU_RNR) = ETS_MPU_WINDOW_REGION;
    ETS_REGISTER(MPU_RASR) = 0;
    set_region(ETS_MPU_WINDOW_REGION, first >> log2_size << log2_size, log2_size, 0,
               RASR_READ_WRITE | RASR_NO_EXECUTE | RASR_ENABLE);
    ets_barrier();
}

void ets_port_hide_key(void)
{
    uint32_t number = LAST_REGION;
    ETS_MAP_MPU_KEY(BAR)
    ets_barrier();
}

const void *ets_port_key(void)
{
    uint32_t number = LAST_REGION;
    ETS_MAP_MPU_KEY(OPEN)
    ets_barrier();
    return (const void *)ETS_MAP_KEY_ADDRESS;
}
