/* The bootloader's entry point. */
#ifndef ETS_BOOT_H
#define ETS_BOOT_H

#include <stdint.h>

#include "ets/status.h"
#include "ets/version.h"

/* The image in the primary slot. */
typedef struct {
    uint32_t header_size; /* the vector table follows the header */
    uint32_t body_size;
    ets_version version;
    uint32_t seal; /* for ets_image_approved() */
} ets_image;

/* Finishes an interrupted swap, ends a trial, installs a pending update, and checks the primary
 * slot. Whatever it returns, the port must wipe the stack and lock the key, the state, the identity
 * and the bootloader before any other code runs, recovery included.
 *
 *   ETS_OK              `image` may run.
 *   ETS_ERR_UNFINISHED  Flash or entropy failed, or a fault was detected. Reset to try again.
 *   any other           Why there is no image to run. */
ETS_MUST_CHECK ets_status ets_boot(ets_image *image);

/* ETS_OK if the gate passed `image`. A port asks just before it jumps, as well as testing the
 * result of ets_boot(), so that no single skipped branch starts a forgery. */
ETS_MUST_CHECK ets_status ets_image_approved(const ets_image *image);

#endif
