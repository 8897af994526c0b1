/* The bare-metal bootloader: the core, then the locks, then the jump.
 *
 * One skipped instruction or flipped bit must neither start a forgery nor leave the key open. So
 * whatever matters is done twice, or done once and checked from independent data. */
#include "board.h"
#include "cortex_m.h"
#include "crypto/secure.h"
#include "ets/app.h"
#include "ets/boot.h"
#include "map.h"
#include "mpu.h"
#include "startup.h"

#define HEADER_SIZE_OFFSET 8U

/* In handover.S. The second argument is the complement of the first, found another way. */
_Noreturn void ets_handover(uint32_t vector_table, uint32_t complement);
void ets_wipe_ram_and_halt(void);

static void require(ets_status status)
{
    if (ets_recheck(status, ETS_OK) != ETS_OK) {
        ets_reset();
    }
}

__attribute__((noinline)) int main(void)
{
    ets_board_start();

    ets_image image = {0};
    const volatile ets_status verdict = ets_boot(&image);

    ets_board_lock();
    ets_board_lock();
    ets_board_stop();
    if (verdict == ETS_ERR_UNFINISHED) {
        ets_reset();
    }
    if (verdict != ETS_OK) {
        ets_wipe_ram_and_halt();
    }

    require(ets_image_approved(&image));
    if (ETS_TRIAL_WATCHDOG > 0 && ets_on_trial()) {
        ets_board_start_watchdog();
    }
    ets_port_feed_watchdog();

    require(verdict);
    require(ets_image_approved(&image));
    require(ets_board_check_lock());
    const uint32_t primary = ETS_MAP_PRIMARY_ADDRESS;
    const uint16_t stored = *(const volatile uint16_t *)(primary + HEADER_SIZE_OFFSET);
    ets_handover(ets_opaque(primary) + image.header_size, ets_opaque(~primary) - stored);
}

/* reset.S branches here. The MPU comes first: a fault could run the data's loop through the key. */
_Noreturn void ets_run_bootloader(void);

void ets_run_bootloader(void)
{
    ETS_REGISTER(SCB_VTOR) = ETS_MAP_CODE_ADDRESS;
    ets_mpu_start();
    ets_set_up_data();
    (void)main();
    ets_reset();
}
