/* The core in the place of MCUboot's boot_go().
 *
 * MCUboot has two ways out, the jump and serial recovery, and announces each to
 * mcuboot_status_change(). One skipped instruction must neither start a forgery nor leave a secret
 * open, so whatever boot_go_hook() does or checks on the way is done again there. */
#include "hook.h"

#include <cmsis_core.h>
#include <zephyr/fatal.h>
#include <zephyr/kernel.h>

#include <bootutil/boot_hooks.h>
#include <bootutil/image.h>
#include <bootutil/mcuboot_status.h>
#include <flash_map_backend/flash_map_backend.h>

#include "board.h"
#include "crypto/secure.h"
#include "ets/boot.h"
#include "external.h"
#include "guard.h"
#include "interrupts.h"
#include "layout.h"

BUILD_ASSERT(IS_ENABLED(CONFIG_BOOT_GO_HOOKS) && IS_ENABLED(CONFIG_MCUBOOT_ACTION_HOOKS),
             "etsboot needs CONFIG_BOOT_GO_HOOKS and CONFIG_MCUBOOT_ACTION_HOOKS");
BUILD_ASSERT(IS_ENABLED(CONFIG_BOOT_FIH_PROFILE_MEDIUM),
             "etsboot needs CONFIG_BOOT_FIH_PROFILE_MEDIUM, or one glitch could boot a forgery");
BUILD_ASSERT(IS_ENABLED(CONFIG_BOOT_USB_DFU_NO),
             "etsboot cannot have USB DFU, which would run before the key is locked");
BUILD_ASSERT(!IS_ENABLED(CONFIG_LTO), "etsboot cannot have CONFIG_LTO, which could undo masking");
BUILD_ASSERT(CONFIG_UPDATEABLE_IMAGE_NUMBER == 1,
             "MCUboot's own code must know one image only: set SB_CONFIG_ETSBOOT_IMAGES instead");
BUILD_ASSERT(!ETS_SELF_UPDATE || IS_ENABLED(CONFIG_BOOT_WATCHDOG_FEED),
             "a new bootloader is tried under a watchdog, so it needs CONFIG_BOOT_WATCHDOG_FEED");

static ets_image image;
static volatile ets_status verdict; /* 0 until the core has run */

/* Not declared to end the program, so that the compiler keeps the checks after a call. */
__attribute__((noipa)) static void reset(void)
{
    NVIC_SystemReset();
}

/* A halt would keep the secrets in RAM, and the device off the air. */
void k_sys_fatal_error_handler(unsigned int reason, const struct arch_esf *frame)
{
    ARG_UNUSED(reason);
    ARG_UNUSED(frame);
    reset();
}

static void require(ets_status status)
{
    if (ets_recheck(status, ETS_OK) != ETS_OK) {
        reset();
    }
}

/* Zeroes the stack below the caller. The core wipes its few static secrets itself. */
__attribute__((noipa)) static void wipe_stack(void)
{
    volatile uint32_t *word = ets_stack_floor();
    uint32_t *top;

    __asm__ volatile("mov %0, sp" : "=r"(top));
    while (word < top) {
        *word++ = 0;
    }
}

static void hide_secrets(void)
{
    wipe_stack();
    ets_board_lock();
}

static void run_core_once(void)
{
    if (verdict != 0) {
        return;
    }
    if (!ETS_IS_INTERNAL(SECONDARY)) {
        ets_external_start();
    }
    ets_interrupts_enter_core();
    wipe_stack(); /* of what the application left there before a soft reset */
    verdict = ets_boot(&image);
    hide_secrets();
    hide_secrets();
    ets_interrupts_leave_core();
    if (verdict == ETS_ERR_UNFINISHED) {
        reset();
    }
    const ets_status lock = ets_board_check_lock();

    if (lock != ETS_OK) {
        ets_port_log("etsboot: the lock did not take hold");
    }
    require(lock);
}

fih_ret boot_go_hook(struct boot_rsp *response)
{
    static const struct flash_area primary = {
        .fa_dev = ETS_DEVICE(PRIMARY),
        .fa_off = ETS_OFFSET(PRIMARY),
        .fa_size = ETS_SIZE(PRIMARY),
    };
    static struct image_header header;

    run_core_once();
    if (verdict != ETS_OK || ets_image_approved(&image) != ETS_OK) {
        FIH_RET(FIH_FAILURE);
    }
    /* From what the gate checked, not from the flash again. */
    header = (struct image_header){
        .ih_magic = IMAGE_MAGIC,
        .ih_hdr_size = (uint16_t)image.header_size,
        .ih_img_size = image.body_size,
        .ih_ver = {image.version.major, image.version.minor, image.version.revision,
                   image.version.build},
    };
    *response = (struct boot_rsp){
        .br_hdr = &header,
        .br_flash_dev_id = flash_area_get_device_id(&primary),
        .br_image_off = ETS_OFFSET(PRIMARY),
    };
    FIH_RET(FIH_SUCCESS);
}

/* MCUboot calls boot_go() if the hook asks it to. This hook never does, but a glitch might, and
 * boot_go() checks no signature here. The linker sends the call to this, and drops the real one. */
fih_ret __wrap_boot_go(struct boot_rsp *response)
{
    ARG_UNUSED(response);
    FIH_RET(FIH_FAILURE);
}

void ets_hook_secure(void)
{
    /* A button enters recovery before the hook is called. The core still runs first, so that an
     * upload never lands in the middle of a swap. */
    run_core_once();
    hide_secrets();
    require(ets_board_check_lock());
}

const ets_image *ets_hook_approved_image(void)
{
    require(verdict);
    require(ets_image_approved(&image));
    return &image;
}

void mcuboot_status_change(mcuboot_status_type_t status)
{
    if (status != MCUBOOT_STATUS_STARTUP) {
        ets_hook_secure();
    }
    if (status == MCUBOOT_STATUS_BOOTABLE_IMAGE_FOUND) {
        (void)ets_hook_approved_image();
    }
}

bool ets_hook_found_image(void)
{
    return verdict == ETS_OK;
}
