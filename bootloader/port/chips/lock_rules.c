/* Fails the build, with the reason, for partitions that the chip's lock cannot cover. */
#include "port/zephyr/layout.h"

#define END(area) (ETS_OFFSET(area) + ETS_SIZE(area))
#define ON_MULTIPLES(area, grain) ((ETS_OFFSET(area) | ETS_SIZE(area)) % (grain) == 0)
#define RULE(holds, reason) _Static_assert(holds, "etsboot: the lock needs " reason)

RULE(ETS_OFFSET(BOOTLOADER) == 0 && END(BOOTLOADER) <= ETS_OFFSET(IDENTITY) &&
         END(IDENTITY) <= ETS_OFFSET(STATE) && END(STATE) <= ETS_OFFSET(KEY) &&
         END(KEY) <= ETS_OFFSET(PRIMARY) &&
         (!ETS_IS_INTERNAL(SECONDARY) || END(KEY) <= ETS_OFFSET(SECONDARY)),
     "this order from the start of the flash: bootloader, identity, state, key, slots");

#if ETS_IMAGES > 1
RULE(ETS_OFFSET(STATE1) == END(STATE) && END(STATE1) <= ETS_OFFSET(KEY) &&
         END(KEY) <= ETS_OFFSET(PRIMARY1) && END(KEY) <= ETS_OFFSET(SECONDARY1),
     "the second image's state directly after the first's, and its slots after the key");
#endif

#if DT_NODE_EXISTS(DT_NODELABEL(storage_partition))
#define ETS_NODE_STORAGE DT_NODELABEL(storage_partition)
RULE(!ETS_IS_INTERNAL(STORAGE) || END(KEY) <= ETS_OFFSET(STORAGE), "the storage after the key");
#endif

RULE(ON_MULTIPLES(KEY, CONFIG_ETSBOOT_CHIP_LOCK_GRAIN),
     "the key to start and end on a multiple of CONFIG_ETSBOOT_CHIP_LOCK_GRAIN");

/* An ACL region is at most half of the flash, and that is an STM32H5's first bank. */
RULE(END(KEY) <= CONFIG_FLASH_SIZE * 1024 / 2, "the key in the first half of the flash");

#ifdef CONFIG_ETSBOOT_CHIP_NRF52
RULE(ON_MULTIPLES(IDENTITY, CONFIG_ETSBOOT_CHIP_LOCK_GRAIN), "the identity to be whole pages");
#endif

#if CONFIG_ETSBOOT_CHIP_STATE_GRAIN != 0
RULE(ETS_OFFSET(STATE) % CONFIG_ETSBOOT_CHIP_STATE_GRAIN == 0,
     "the state to start on a multiple of CONFIG_ETSBOOT_CHIP_STATE_GRAIN");
#endif

#if defined(CONFIG_SOC_NRF5340_CPUAPP) && defined(CONFIG_NRF_ENABLE_CACHE)
RULE(0, "CONFIG_NRF_ENABLE_CACHE=n, or the cache would keep pieces of the key");
#endif
