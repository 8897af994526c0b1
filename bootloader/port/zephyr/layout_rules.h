/* Fails the build, with the reason, for a layout that the core or Zephyr's image management could
 * not serve. It uses only the macros of layout.h, so the tests can try it without Zephyr. */
#ifndef ETS_ZEPHYR_LAYOUT_RULES_H
#define ETS_ZEPHYR_LAYOUT_RULES_H

#include "ets/port.h"

#define ETS_RULE(holds, reason) _Static_assert(holds, "etsboot: " reason)
#define ETS_POWER_OF_TWO(n) ((n) > 0 && ((n) & ((n)-1)) == 0)

#define ETS_ERASABLE(area, name)                                                               \
    ETS_RULE(ETS_POWER_OF_TWO(ETS_SECTOR_SIZE(area)) && ETS_SECTOR_SIZE(area) >= 512,          \
             "the flash of " name " needs an erase-block-size: a power of two, at least 512"); \
    ETS_RULE(ETS_SIZE(area) > 0 &&                                                             \
                 ((ETS_OFFSET(area) | ETS_SIZE(area)) & (ETS_SECTOR_SIZE(area) - 1)) == 0,     \
             name " must start and end on a sector boundary")

ETS_ERASABLE(STATE, "the state area");
ETS_ERASABLE(PRIMARY, "the primary slot");
ETS_ERASABLE(SECONDARY, "the secondary slot");

ETS_RULE((ETS_SIZE(STATE) & ETS_SECTOR_SIZE(STATE)) == 0,
         "the state area has two banks, so it needs an even number of sectors");

ETS_RULE(ETS_POWER_OF_TWO(ETS_WRITE_SIZE(PRIMARY)) && ETS_WRITE_SIZE(PRIMARY) <= ETS_WRITE_SIZE_MAX,
         "the write-block-size must be a power of two, at most 32");
ETS_RULE(ETS_WRITE_SIZE(SECONDARY) <= ETS_WRITE_SIZE(PRIMARY),
         "the secondary slot's write-block-size must not exceed the primary's");

ETS_RULE(ETS_OVERWRITE || ETS_SECTOR_SIZE(PRIMARY) <= ETS_SECTOR_SIZE(SECONDARY),
         "the primary slot's sectors must not be larger than the secondary's: Zephyr stores an "
         "update one secondary sector in, and a swap needs a whole primary sector free");
ETS_RULE(ETS_OVERWRITE || ETS_SIZE(SECONDARY) > ETS_SECTOR_SIZE(SECONDARY),
         "a swap needs a secondary slot of at least two sectors");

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

#endif
