/* What the boot found, for serial recovery. */
#ifndef ETS_ZEPHYR_HOOK_H
#define ETS_ZEPHYR_HOOK_H

#include <stdbool.h>

/* True if the primary slot passed the gate. */
bool ets_hook_found_image(void);

#endif
