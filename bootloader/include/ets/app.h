/* What an application asks of the bootloader. It links these with a port's geometry and flash
 * functions; ets_check_update() also needs ets_port_identity() and ets_port_feed_watchdog(). */
#ifndef ETS_APP_H
#define ETS_APP_H

#include <stdbool.h>
#include <stdint.h>

#include "ets/source.h"
#include "ets/status.h"
#include "ets/version.h"

/* The state area stores these numbers. */
typedef enum {
    ETS_ACTION_NONE = 0,      /* no update since provisioning */
    ETS_ACTION_INSTALLED = 1, /* on trial, or for good */
    ETS_ACTION_CONFIRMED = 2,
    ETS_ACTION_REVERTED = 3,
    ETS_ACTION_REFUSED = 4, /* an update; or, with ETS_ERR_BACKUP, a revert */
} ets_action;

typedef struct {
    ets_action action;
    ets_status error;    /* why it was reverted or refused; else ETS_OK */
    ets_version version; /* the update's; for a refusal, only what its header claimed */
} ets_outcome;

/* What became of the last update. */
ETS_MUST_CHECK ets_status ets_last_outcome(ets_outcome *outcome);

/* "none", "installed", "confirmed", "reverted" or "refused". */
const char *ets_action_name(ets_action action);

/* Where in the secondary slot a package starts, and how long it may be. */
uint32_t ets_update_offset(void);
uint32_t ets_update_limit(void);

/* True while the running image is unconfirmed. The secondary slot then holds the only copy of the
 * previous firmware: do not write to it. */
bool ets_on_trial(void);

/* Keeps the running image. Like boot_write_img_confirmed(). */
ETS_MUST_CHECK ets_status ets_confirm(void);

/* Asks for the stored package to be installed at the next reset. Like boot_request_upgrade().
 * The secondary slot's last sector must have been erased since the last request. */
ETS_MUST_CHECK ets_status ets_request_update(bool permanent);

typedef struct {
    ets_version version;
    uint64_t sequence;
    uint32_t size; /* of the whole package */
    uint8_t image_digest[32];
    uint8_t stored_digest[32];
} ets_release;

/* Would the bootloader take this package, if its body is as the manifest says? Reads the first 32
 * bytes and then the TLV area, in order, each byte once. Needs about 18 KiB of stack. */
ETS_MUST_CHECK ets_status ets_check_update(const ets_source *package, ets_release *release);

#endif
