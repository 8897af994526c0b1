/* Stage 0's port, over the simulated flash. */
#include "port/host/host.h"
#include "stage0/policy.h"
#include "store/flash.h"

const void *ets_stage0_flash(uint32_t address)
{
    return ets_host_flash(address);
}

void ets_stage0_erase(uint32_t address)
{
    (void)ets_host_erase(address, ets_extent_of(ETS_AREA_BOOTLOADER)->sector_size);
}

void ets_stage0_program(uint32_t address, const uint32_t words[ETS_FLAG_SIZE / 4])
{
    (void)ets_host_program(address, words, ETS_FLAG_SIZE);
}

void ets_stage0_confine_writes(void)
{
}

const char *ets_host_stage0(ets_status blame)
{
    const ets_stage0_map map = {
        *ets_extent_of(ETS_AREA_BOOTLOADER),
        *ets_extent_of(ETS_AREA_MAILBOX),
        *ets_extent_of(ETS_AREA_SECONDARY),
        ets_port_geometry()->erased_value,
    };
    const ets_stage0_next next = ets_stage0_step(&map, blame);

    if (next == ETS_STAGE0_RESET || ets_stage0_may_start(&map) != ETS_OK) {
        return "reset";
    }
    return next == ETS_STAGE0_TRY ? "try" : "start";
}
