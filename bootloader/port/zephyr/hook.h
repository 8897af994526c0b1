/* What serial recovery needs of the boot. */
#ifndef ETS_ZEPHYR_HOOK_H
#define ETS_ZEPHYR_HOOK_H

#include <stdbool.h>

/* Runs the core, unless it has run. Then wipes its stack and sets the locks, or resets. */
void ets_hook_secure(void);

/* True if the primary slot passed the gate. */
bool ets_hook_found_image(void);

#endif
