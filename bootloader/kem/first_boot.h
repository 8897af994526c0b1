/* A device that was provisioned with --key-on-device makes its key here. */
#ifndef ETS_KEM_FIRST_BOOT_H
#define ETS_KEM_FIRST_BOOT_H

#include "ets/status.h"

/* Only with ETS_KEY_ON_DEVICE. If the device has a key, this changes nothing and reads no byte of
 * it. After an error the device may still have none, and the next boot tries again. */
ETS_MUST_CHECK ets_status ets_make_key_once(void);

#endif
