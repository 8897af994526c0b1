#include "mpu.h"

#include <stddef.h>

#include "cortex_m.h"
#include "ets/port.h"
#include "map.h"

#define CTRL_ENABLE_OVER_DEFAULT_MAP 0x5U
#define RBAR_SELECT 0x10U
#define RASR_ENABLE 0x1U
#define RASR_NORMAL_MEMORY (1U << 17)
#define RASR_READ_WRITE (3U << 24)
#define RASR_READ_ONLY (6U << 24)
#define RASR_NO_EXECUTE (1U << 28)

#define REGION(base, log2_size, eighths_off, access) \
    {(base),                                         \
     (access) | RASR_NORMAL_MEMORY | (eighths_off) << 8 | ((log2_size)-1) << 1 | RASR_ENABLE},
#define CODE(...) REGION(__VA_ARGS__, RASR_READ_ONLY)
#define DATA(...) REGION(__VA_ARGS__, RASR_READ_WRITE | RASR_NO_EXECUTE)
#define BARRED(...) REGION(__VA_ARGS__, RASR_NO_EXECUTE)
#define PLUS_ONE(...) +1 /* NOLINT(bugprone-macro-parentheses): a term of a sum */

/* A later region overrides an earlier one. */
static const struct {
    uint32_t base;
    uint32_t attributes;
} regions[] = {
    DATA(0U, 30U, 0U)            /* all flash and RAM */
    ETS_MAP_MPU_BOOTLOADER(CODE) /* but the bootloader */
    ETS_MAP_MPU_KEY(BARRED)      /* and, last, the key */
};

#define REGION_COUNT (sizeof regions / sizeof regions[0])
#define KEY_REGION_COUNT (0 ETS_MAP_MPU_KEY(PLUS_ONE))

static void enable_first(size_t count)
{
    for (size_t i = 0; i < REGION_COUNT; i++) {
        ETS_REGISTER(MPU_RBAR) = regions[i].base | RBAR_SELECT | i;
        ETS_REGISTER(MPU_RASR) = i < count ? regions[i].attributes : 0;
    }
    ETS_REGISTER(MPU_CTRL) = CTRL_ENABLE_OVER_DEFAULT_MAP;
    ets_barrier();
}

void ets_mpu_start(void)
{
    enable_first(REGION_COUNT);
}

const void *ets_port_key(void)
{
    enable_first(REGION_COUNT - KEY_REGION_COUNT);
    return (const void *)ETS_MAP_KEY_ADDRESS;
}
