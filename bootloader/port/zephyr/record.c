/* The build record. The bootloader's has the table, which tells sign-update of the board. */
#include "ets/config.h"
#include "ets/port.h"
#include "layout.h"

#define EACH_AREA(X) X(IDENTITY), X(KEY), X(STATE), X(PRIMARY), X(SECONDARY)
#define EXTENT(area) ETS_ADDRESS(area), ETS_SIZE(area), ETS_SECTOR_SIZE(area)
#define ENTRY(area) [ETS_AREA_##area] = {EXTENT(area)}
#define GEOMETRY                                                                 \
    {                                                                            \
        {EACH_AREA(ENTRY)}, ETS_WRITE_SIZE(PRIMARY), CONFIG_ETSBOOT_ERASED_VALUE \
    }

#ifdef ETS_ROWS_HEADER
#include ETS_ROWS_HEADER /* from sysbuild: the flash, the RAM, and a board.toml's option words */

#define ETS_NODE_STORAGE DT_NODELABEL(storage_partition)

#if !DT_NODE_EXISTS(ETS_NODE_STORAGE)
#define STORAGE_ROW
#elif ETS_IS_INTERNAL(STORAGE) || DT_SAME_NODE(ETS_FLASH(STORAGE), ETS_FLASH(SECONDARY))
#define STORAGE_ROW {ETS_ROW_STORAGE, EXTENT(STORAGE)},
#else
#define STORAGE_ROW /* on a chip that the table does not have */
#endif

/* The UICR's words, as in boards/nrf52840dk/board.toml. */
#if ETS_BOARD_HAS_OPTIONS || !defined(CONFIG_SOC_COMPATIBLE_NRF52X)
#define CHIP_ROWS
#else
#include <nrf.h>
#define UICR(word) NRF_UICR_BASE + offsetof(NRF_UICR_Type, word), 4
#define APPROTECT_ROW {ETS_ROW_LOCK_DEBUG, UICR(APPROTECT), 0xffffff00U},
#ifdef UICR_DEBUGCTRL_CPUFPBEN_Pos
#define CHIP_ROWS APPROTECT_ROW{ETS_ROW_OPTION, UICR(DEBUGCTRL), 0xffff0000U},
#else
#define CHIP_ROWS APPROTECT_ROW
#endif
#endif

#define ROWS                                                                \
    {ETS_ROW_CPU, 0, 0, ETS_CPU_CORTEX_M},                                  \
        {ETS_ROW_BOOTLOADER, ETS_ADDRESS(BOOTLOADER), ETS_SIZE(BOOTLOADER), \
         ETS_BOOTLOADER_SECTOR_SIZE},                                       \
        STORAGE_ROW CHIP_ROWS ETS_BOARD_ROWS

static const ETS_RECORD_WITH_TABLE(ROWS) build = {{ETS_BUILD, .geometry = GEOMETRY},
                                                  ETS_TABLE(ROWS)};
#else
static const struct {
    ets_build_record record;
} build = {{ETS_BUILD, .geometry = GEOMETRY}};
#endif

const ets_geometry *ets_port_geometry(void)
{
    return &build.record.geometry;
}

#if ETS_SELF_UPDATE || ETS_IMAGES > 1
static const ets_area_record more = {
    ETS_AREAS,
    .area =
        {
#if ETS_SELF_UPDATE
            {ETS_STAGE0_PAGE, ETS_MAILBOX_OFFSET - ETS_STAGE0_PAGE, ETS_STAGE0_PAGE},
            {ETS_MAILBOX_OFFSET, ETS_STAGE0_PAGE, ETS_STAGE0_PAGE},
#else
            {0},
            {0},
#endif
#if ETS_IMAGES > 1
            {EXTENT(STATE1)},
            {EXTENT(PRIMARY1)},
            {EXTENT(SECONDARY1)},
#endif
        },
};

const ets_area_record *ets_port_more_areas(void)
{
    return &more;
}
#endif
