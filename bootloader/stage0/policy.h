/* Stage 0: the code that runs first, never changes, and replaces the bootloader when the mailbox
 * says so. It has no key and verifies no signature: only a bootloader can write the mailbox, and
 * it has gated what the order names. docs/self-update.md describes the whole exchange. */
#ifndef ETS_STAGE0_POLICY_H
#define ETS_STAGE0_POLICY_H

#include <stdint.h>

#include "ets/mailbox.h"
#include "ets/port.h"
#include "ets/status.h"

typedef struct {
    ets_extent bootloader; /* the replaceable part */
    ets_extent mailbox;
    ets_extent slot; /* where the copies may lie */
    uint32_t erased_value;
} ets_stage0_map;

/* What the port does next. The values are many bits apart. */
typedef enum {
    ETS_STAGE0_RESET = 0,
    /* Start the bootloader. There is no order. */
    ETS_STAGE0_START = 0x3a95c6e1,
    /* The same, but a trial is over: first let a watchdog that was started for it reset the chip.
     */
    ETS_STAGE0_SETTLED = 0x3a956c1e,
    /* The same, under a watchdog: this is the new bootloader's one try. */
    ETS_STAGE0_TRY = 0x3a95935a,
} ets_stage0_next;

/* The upper half of each value that starts the bootloader. */
#define ETS_STAGE0_STARTS 0x3a95

/* Takes the next step of a self-update, if one is under way. `blame` is what to record of a new
 * bootloader whose try ended before this reset: ETS_ERR_BOOTLOADER_HUNG or _RESET. */
ETS_MUST_CHECK ets_stage0_next ets_stage0_step(const ets_stage0_map *map, ets_status blame);

/* A second opinion, from the flash alone: ETS_OK if there is no order, or if the area holds one of
 * the order's two bootloaders. */
ETS_MUST_CHECK ets_status ets_stage0_may_start(const ets_stage0_map *map);

/* From the port, beside ets_port_feed_watchdog(). Flash is memory-mapped, and a torn word can be
 * read. A write that fails need not say so, since all of them are read back. */
const void *ets_stage0_flash(uint32_t address);
void ets_stage0_erase(uint32_t address);
void ets_stage0_program(uint32_t address, const uint32_t words[ETS_FLAG_SIZE / 4]);

/* Until the next reset, only the replaceable bootloader is written. A port that can should bar the
 * rest: an erase that strayed into the mailbox would leave half a bootloader and no order. */
void ets_stage0_confine_writes(void);

#endif
