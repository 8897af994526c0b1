/* Stage 0 on an nRF52 with an ACL. stage0.cmake gives the addresses. */
#include <stdbool.h>

#include "approvals.h"
#include "crypto/secure.h"
#include "port/cortex-m/cortex_m.h"
#include "stage0/policy.h"
#include "stage0_mpu.h"

#define POWER_RESETREAS ETS_REGISTER(0x40000400)
#define RESET_BY_WATCHDOG 2U

#define WDT_START ETS_REGISTER(0x40010000)
#define WDT_RUNSTATUS ETS_REGISTER(0x40010400)
#define WDT_CRV ETS_REGISTER(0x40010504)
#define WDT_RREN ETS_REGISTER(0x40010508)
#define WDT_CONFIG ETS_REGISTER(0x4001050c)
#define WDT_RR(channel) ETS_REGISTER(0x40010600 + 4 * (channel))
#define WDT_CHANNELS 8U
#define WDT_RELOAD 0x6e524635U
#define WDT_RUN_IN_SLEEP 1U
/* 4 seconds, and a few ticks by which to tell it from an application's. */
#define TRIAL_TICKS (4U * 32768U + 37U)

#define NVMC_READY ETS_REGISTER(0x4001e400)
#define NVMC_CONFIG ETS_REGISTER(0x4001e504)
#define NVMC_ERASEPAGE ETS_REGISTER(0x4001e508)
#define NVMC_READ_ONLY 0U
#define NVMC_WRITE 1U
#define NVMC_ERASE 2U

#define ACL_ADDR(region) ETS_REGISTER(0x4001e800 + 16 * (region))
#define ACL_SIZE(region) ETS_REGISTER(0x4001e804 + 16 * (region))
#define ACL_PERM(region) ETS_REGISTER(0x4001e808 + 16 * (region))
#define ACL_NO_WRITE 2U
/* chips/nrf52/lock.c checks this region, and sets those below it. Those above are the
 * application's, so stage 0 takes them only when a reset comes before any application. */
#define ACL_BOOTLOADER 3U
#define ACL_SPARE 4U
#define HALF_OF_FLASH (STAGE0_FLASH_SIZE / 2U) /* the largest region */

#define MPU_FLASH_REGION 1U
#define FLASH_LOG2 ((uint32_t)__builtin_ctz(STAGE0_FLASH_SIZE))
#define MPU_ON_OVER_DEFAULT_MAP 0x5U
#define RBAR_SELECT 0x10U
#define RASR_ENABLED_MEMORY (1U << 17 | 1U)
#define NO_EXECUTE (1U << 28)
#define NO_ACCESS NO_EXECUTE
#define READ_WRITE (3U << 24 | NO_EXECUTE)
#define READ_ONLY (6U << 24 | NO_EXECUTE)
#define EXECUTABLE (6U << 24)

#define APPROVAL(number) ETS_REGISTER(STAGE0_RAM + 4 * (number))

_Static_assert(ETS_FLAG_STARTED == 256 && ETS_FLAGS_END <= 1024, "the flags' MPU region");
_Static_assert(STEP_APPROVED == ETS_STAGE0_STARTS && AREA_APPROVED == ETS_OK, "for start.S");
_Static_assert(STAGE0_MAILBOX_ADDRESS % STAGE0_PAGE == 0 && STAGE0_MAILBOX_ADDRESS > STAGE0_PAGE &&
                   STAGE0_MAILBOX_ADDRESS < HALF_OF_FLASH,
               "the mailbox is a page in the first half of the flash, after the bootloader");
_Static_assert(STAGE0_SLOT_ADDRESS > STAGE0_MAILBOX_ADDRESS &&
                   STAGE0_SLOT_ADDRESS + STAGE0_SLOT_SIZE <= STAGE0_FLASH_SIZE,
               "the secondary slot is in the chip's own flash");

static const ets_stage0_map map = {
    .bootloader = {STAGE0_PAGE, STAGE0_MAILBOX_ADDRESS - STAGE0_PAGE, STAGE0_PAGE},
    .mailbox = {STAGE0_MAILBOX_ADDRESS, STAGE0_PAGE, STAGE0_PAGE},
    .slot = {STAGE0_SLOT_ADDRESS, STAGE0_SLOT_SIZE, STAGE0_PAGE},
    .erased_value = 0xff,
};

/* The MPU. A later region overrides an earlier one. */

static inline __attribute__((always_inline)) void set_region(uint32_t number, uint32_t access,
                                                             uint32_t base, uint32_t log2_size,
                                                             uint32_t eighths_off)
{
    ETS_REGISTER(MPU_RBAR) = base | RBAR_SELECT | number;
    ETS_REGISTER(MPU_RASR) = access | RASR_ENABLED_MEMORY | eighths_off << 8 | (log2_size - 1) << 1;
}

#define BAR(...) set_region(number++, NO_ACCESS, __VA_ARGS__);

/* Only stage 0 can then run, on a stack that no application has filled. It cannot read the key, and
 * of the flash it can write only the mailbox's flags. */
static inline __attribute__((always_inline)) void start_mpu(void)
{
    uint32_t number = 0;

    set_region(number++, NO_ACCESS, 0, 30, 0); /* all flash and RAM */
    set_region(number++, READ_ONLY, 0, FLASH_LOG2, 0);
    set_region(number++, READ_WRITE, STAGE0_RAM, STAGE0_RAM_LOG2, 0);
    set_region(number++, READ_WRITE, STAGE0_MAILBOX_ADDRESS, 10, 0x3); /* bytes 256 to 1023 */
    set_region(number++, EXECUTABLE, 0, (uint32_t)__builtin_ctz(STAGE0_PAGE), 0);
    set_region(number++, READ_ONLY, 0, HANDOVER_LOG2, 0);
    ETS_MAP_MPU_KEY(BAR)
    ETS_REGISTER(MPU_CTRL) = MPU_ON_OVER_DEFAULT_MAP;
    __asm__ volatile("dsb\n\tisb" ::: "memory");
}

/* Flash */

const void *ets_stage0_flash(uint32_t address)
{
    return (const void *)address;
}

static void set_flash_mode(uint32_t mode)
{
    NVMC_CONFIG = mode;
    ets_barrier();
}

static void await_flash(void)
{
    ets_barrier(); /* the store must reach the controller before the poll does */
    while (NVMC_READY == 0) {
    }
}

/* The MPU does not see an erase. So the mode is taken from the lock that confines it: code that a
 * fault has sent here finds no lock, and erases nothing. */
void ets_stage0_erase(uint32_t address)
{
    _Static_assert(ACL_NO_WRITE == NVMC_ERASE, "the lock's value is the mode");
    set_flash_mode(ACL_PERM(ACL_SPARE + 2));
    NVMC_ERASEPAGE = address;
    await_flash();
    set_flash_mode(NVMC_READ_ONLY);
}

void ets_stage0_program(uint32_t address, const uint32_t words[ETS_FLAG_SIZE / 4])
{
    set_flash_mode(NVMC_WRITE);
    for (uint32_t i = 0; i < ETS_FLAG_SIZE / 4; i++) {
        ETS_REGISTER(address + 4 * i) = words[i];
        await_flash();
    }
    set_flash_mode(NVMC_READ_ONLY);
}

/* Locks */

static ETS_NO_IPA void lock(uint32_t region, uint32_t start, uint32_t end)
{
    ACL_ADDR(region) = start;
    ACL_SIZE(region) = end - start;
    ACL_PERM(region) = ACL_NO_WRITE;
    ets_barrier();
}

/* How much of the flash, from its start, the hardware shows as locked. */
static ETS_NO_IPA uint32_t locked_size(void)
{
    const bool set = ACL_ADDR(ACL_BOOTLOADER) == 0 && ACL_PERM(ACL_BOOTLOADER) == ACL_NO_WRITE;

    return set ? ACL_SIZE(ACL_BOOTLOADER) : 0;
}

void ets_stage0_confine_writes(void)
{
    lock(ACL_SPARE, 0, STAGE0_PAGE);
    lock(ACL_SPARE + 1, STAGE0_MAILBOX_ADDRESS, HALF_OF_FLASH);
    lock(ACL_SPARE + 2, HALF_OF_FLASH, STAGE0_FLASH_SIZE);
    set_region(MPU_FLASH_REGION, READ_WRITE, 0, FLASH_LOG2, 0);
    ets_barrier();
}

/* So that a new bootloader, however wrong, cannot destroy the way back. */
static void lock_old_copy(const ets_bootloader_copy *copy)
{
    const uint32_t last = copy->address + copy->size - 1;

    lock(ACL_SPARE, copy->address & ~(STAGE0_PAGE - 1U), (last | (STAGE0_PAGE - 1U)) + 1);
}

/* The watchdog. It outlives a soft reset and a lock-up, and cannot be stopped or changed. */

void ets_port_feed_watchdog(void)
{
    if (WDT_RUNSTATUS != 0) {
        for (uint32_t channel = 0; channel < WDT_CHANNELS; channel++) {
            WDT_RR(channel) = WDT_RELOAD;
        }
    }
}

/* If the application left one running, that times the trial instead. */
static ETS_NO_IPA void start_watchdog(void)
{
    if (WDT_RUNSTATUS == 0) {
        WDT_CRV = TRIAL_TICKS;
        WDT_RREN = 1;
        WDT_CONFIG = WDT_RUN_IN_SLEEP;
        WDT_START = 1;
    }
}

/* The application does not expect this watchdog, and only its own reset ends it. */
static void outwait_watchdog(void)
{
    while (WDT_RUNSTATUS != 0 && WDT_CRV == TRIAL_TICKS) {
        ets_sleep();
    }
}

/* RESETREAS keeps old reasons, and is the application's to clear. But a trial has a watchdog, so if
 * one still runs, it has not fired. */
static ets_status blame(void)
{
    const bool fired = WDT_RUNSTATUS == 0 && (POWER_RESETREAS & RESET_BY_WATCHDOG) != 0;

    return fired ? ETS_ERR_BOOTLOADER_HUNG : ETS_ERR_BOOTLOADER_RESET;
}

/* start.S branches to the first, and has the second. */
_Noreturn void ets_stage0_main(void);
_Noreturn void ets_stage0_leave(void);

void ets_stage0_main(void)
{
    const ets_order *order = (const ets_order *)STAGE0_MAILBOX_ADDRESS;

    start_mpu();
    /* With no order, nothing would mend an area that a fault had erased. So it is locked first. */
    if (order->magic != ETS_ORDER_MAGIC) {
        lock(ACL_BOOTLOADER, 0, STAGE0_MAILBOX_ADDRESS);
    }

    const ets_stage0_next next = ets_stage0_step(&map, blame());
    APPROVAL(APPROVAL_STEP) = (uint32_t)next >> 16;
    if (next == ETS_STAGE0_RESET) {
        ets_reset();
    }
    if (next == ETS_STAGE0_SETTLED) {
        outwait_watchdog();
    }
    if (next == ETS_STAGE0_TRY) {
        lock_old_copy(&order->old_copy);
        start_watchdog();
    }

    lock(ACL_BOOTLOADER, 0, STAGE0_MAILBOX_ADDRESS);
    APPROVAL(APPROVAL_LOCK) = locked_size();
    APPROVAL(APPROVAL_AREA) = ets_stage0_may_start(&map);
    ets_port_feed_watchdog();
    ets_stage0_leave();
}
