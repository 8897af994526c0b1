/* What an application asks of the bootloader. It links these with a port's geometry and flash
 * functions and ets_port_feed_watchdog(). The checks of an update, and ets_device_kid(), also need
 * ets_port_identity(). docs/glossary.md explains the terms. */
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

typedef struct {
    ets_action action; /* installed, confirmed or reverted */
    uint8_t token[16];
} ets_receipt;

/* The proof of the last outcome, for `sign-update fleet status`. It is "installed" until the image
 * is confirmed. False if there is none: after a refusal, in format 1, or without a device key. */
bool ets_last_receipt(ets_receipt *receipt);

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

/* The same for the package of `size` bytes in the secondary slot, and its body is checked too. */
ETS_MUST_CHECK ets_status ets_check_stored_update(uint32_t size, ets_release *release);

/* One of a release's payloads. Its package is this header, the rest of `stored_size` bytes, and the
 * release's TLV area. */
typedef struct {
    uint32_t stored_size; /* 0 if there is no such payload */
    uint8_t header[32];
    uint8_t stored_digest[32]; /* of those bytes */
} ets_payload_choice;

/* Like ets_check_update(), for a package with any of a release's payloads, or with the header of
 * the image as installed. Gives the smallest payload that suits this device and fits, and the full
 * payload. If none suits, the error is that of the last. It may hash the running image. */
ETS_MUST_CHECK ets_status ets_choose_payload(const ets_source *source, ets_release *release,
                                             ets_payload_choice *smallest,
                                             ets_payload_choice *full);

/* Can the three functions above find this error? If the bootloader refuses a package with it, then
 * that package was not one that they passed. */
bool ets_error_is_foreseeable(ets_status error);

/* True if the secondary slot's trailer is erased, so that a request can be written. */
bool ets_can_request_update(void);

/* True if the package in the primary slot states this image digest. */
bool ets_is_running(const uint8_t image_digest[32]);

/* The version that a package claims in its header, which is its first 32 bytes. */
ets_version ets_header_version(const uint8_t header[32]);

/* The 32-byte kid of the device key, which names this device in a fleet. Zeros without a key. */
const uint8_t *ets_device_kid(void);

#endif
