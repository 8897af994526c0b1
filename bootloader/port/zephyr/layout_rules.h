/* Fails the build, with the reason, for a layout that breaks the core's rules or those that
 * Zephyr's image management adds. It uses only the macros of layout.h, so the tests can try it
 * without Zephyr. */
#ifndef ETS_ZEPHYR_LAYOUT_RULES_H
#define ETS_ZEPHYR_LAYOUT_RULES_H

#include "store/layout.h"

#define ETS_RULE(holds, reason) _Static_assert(holds, "etsboot: " reason)
#define ETS_CORE_RULE(holds, reason) ETS_RULE(holds, reason);

ETS_LAYOUT_RULES(ETS_CORE_RULE)

#define ETS_ALIGNED(area, name)                                     \
    ETS_RULE((ETS_OFFSET(area) & (ETS_SECTOR_SIZE(area) - 1)) == 0, \
             name " must start and end on a sector boundary")

ETS_ALIGNED(STATE, "the state area");
ETS_ALIGNED(PRIMARY, "the primary slot");
ETS_ALIGNED(SECONDARY, "the secondary slot");

ETS_RULE(ETS_WRITE_SIZE(SECONDARY) <= ETS_WRITE_SIZE(PRIMARY),
         "the secondary slot's write-block-size must not exceed the primary's");

ETS_RULE(ETS_OVERWRITE || ETS_UPDATE_OFFSET == ETS_SECTOR_SIZE(SECONDARY),
         "the primary slot's sectors must not be larger than the secondary's: Zephyr stores an "
         "update one secondary sector in, and a swap needs a whole primary sector free");

ETS_RULE(ETS_IS_INTERNAL(IDENTITY) && ETS_IS_INTERNAL(KEY) && ETS_IS_INTERNAL(STATE) &&
             ETS_IS_INTERNAL(PRIMARY),
         "only the secondary slot may be outside the internal flash");
ETS_RULE(!ETS_OVERWRITE || ETS_IS_INTERNAL(SECONDARY),
         "overwrite-only mode cannot revert, so the secondary slot must be in the internal flash");
ETS_RULE((ETS_OFFSET(IDENTITY) | ETS_OFFSET(KEY)) % 4 == 0,
         "the identity and key areas must be 4-byte aligned");

#define ETS_APART(a, b)                                          \
    ETS_RULE(ETS_IS_INTERNAL(a) != ETS_IS_INTERNAL(b) ||         \
                 ETS_OFFSET(a) + ETS_SIZE(a) <= ETS_OFFSET(b) || \
                 ETS_OFFSET(b) + ETS_SIZE(b) <= ETS_OFFSET(a),   \
             "the " #a " and " #b " areas overlap")

ETS_APART(IDENTITY, KEY);
ETS_APART(IDENTITY, STATE);
ETS_APART(IDENTITY, PRIMARY);
ETS_APART(IDENTITY, SECONDARY);
ETS_APART(KEY, STATE);
ETS_APART(KEY, PRIMARY);
ETS_APART(KEY, SECONDARY);
ETS_APART(STATE, PRIMARY);
ETS_APART(STATE, SECONDARY);
ETS_APART(PRIMARY, SECONDARY);

#if ETS_SELF_UPDATE
ETS_RULE(ETS_IS_INTERNAL(SECONDARY), "stage 0 needs the secondary slot in the internal flash");
ETS_RULE(ETS_OFFSET(BOOTLOADER) == 0 && ETS_SIZE(BOOTLOADER) == ETS_OFFSET(IDENTITY),
         "stage 0 needs boot_partition to reach from the start of the flash to the identity");
/* Each copy lacks the pages of stage 0 and the mailbox. Four more hold the swap's offset, the
 * package's header and envelope, and the trailer. */
ETS_RULE(ETS_SIZE(SECONDARY) >= 3 * (ETS_SIZE(BOOTLOADER) - 2 * ETS_SECTOR_SIZE(SECONDARY)) +
                                    4 * ETS_SECTOR_SIZE(SECONDARY),
         "a bootloader that replaces itself needs a secondary slot of three times boot_partition, "
         "less two pages");
#endif

#if ETS_IMAGES > 1
/* Each area of the second image. It has the first one's sectors, and so keeps the core's rules. */
#define ETS_LIKE(area, first)                                                            \
    ETS_RULE(ETS_IS_INTERNAL(area), "the " #area " area must be in the internal flash"); \
    ETS_RULE(((ETS_OFFSET(area) | ETS_SIZE(area)) & (ETS_SECTOR_SIZE(first) - 1)) == 0,  \
             "the " #area " area must start and end on a sector boundary");              \
    ETS_APART(area, IDENTITY);                                                           \
    ETS_APART(area, KEY);                                                                \
    ETS_APART(area, STATE);                                                              \
    ETS_APART(area, PRIMARY);                                                            \
    ETS_APART(area, SECONDARY)

ETS_LIKE(STATE1, STATE);
ETS_LIKE(PRIMARY1, PRIMARY);
ETS_LIKE(SECONDARY1, PRIMARY);
ETS_APART(STATE1, PRIMARY1);
ETS_APART(STATE1, SECONDARY1);
ETS_APART(PRIMARY1, SECONDARY1);
ETS_RULE(ETS_SIZE(STATE1) == ETS_SIZE(STATE), "both state areas must have the same size");
ETS_RULE(ETS_SIZE(SECONDARY1) > ETS_SECTOR_SIZE(PRIMARY),
         "a swap needs slot3_partition to have at least two sectors");
#endif

#endif
