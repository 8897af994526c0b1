/* A stage 0 that goes by the flags alone, and takes a copying that has begun for one that ended. */
#include "stage0/policy.h"
#include "store/flash.h"
#include "wrap.h"

static bool is_set(const ets_stage0_map *map, uint32_t flag)
{
    return !ets_flash_blank(ets_stage0_flash(map->mailbox.address + flag), ETS_FLAG_SIZE);
}

WRAP(ets_stage0_next, stage0_step, (const ets_stage0_map *map, ets_status blame))
{
    const uint32_t words[ETS_FLAG_SIZE / 4] = {ETS_FLAG_WORD(0)};

    if (!is_set(map, ETS_FLAG_COPYING) || is_set(map, ETS_FLAG_STARTED)) {
        return real_stage0_step(map, blame);
    }
    ets_stage0_program(map->mailbox.address + ETS_FLAG_STARTED, words);
    return ETS_STAGE0_TRY;
}

WRAP(ets_status, stage0_may_start, (const ets_stage0_map *map))
{
    (void)map;
    return ETS_OK;
}
