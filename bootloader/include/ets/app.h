/* What an application asks of the bootloader. It links these with a port's geometry and flash
 * functions and ets_port_feed_watchdog(). The checks of an update, and ets_device_kid(), also need
 * ets_port_identity(). A function that names no figure needs about 1.5 KiB of stack, beside the
 * port's. docs/glossary.md explains the terms. */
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

typedef struct {
    int32_t algorithm;    /* its COSE number */
    const uint8_t *bytes; /* in flash, as FIPS 203 or X-Wing encodes it */
    uint32_t size;
} ets_device_key;

/* The public half of the key that the device has made. ETS_ERR_KEY if it has made none yet, or was
 * given its key at provisioning. */
ETS_MUST_CHECK ets_status ets_device_public_key(ets_device_key *key);

/* One of the places of the device's anchors, as the next boot will have them. */
typedef struct {
    uint8_t kid[32];
    int32_t algorithm;
    uint8_t rank; /* it can revoke those of a lower one */
    bool added;   /* by a release; else provisioned */
    /* Failed decapsulations that it may still cause, or UINT8_MAX with no budget. Less than the
     * whole budget means that a key was stolen, or that the device key is damaged. */
    uint8_t failures_left;
} ets_anchor_info;

#define ETS_ANCHOR_PLACES 8U

/* ETS_ERR_UNTRUSTED if that place holds no live anchor. Needs about 18 KiB of stack. */
ETS_MUST_CHECK ets_status ets_get_anchor(uint32_t place, ets_anchor_info *anchor);

/* The least `failures_left` of the anchors as they are stored. */
uint8_t ets_failures_left(void);

/* A target is an image's number, or this. The functions above are for target 0, the application,
 * and those below are the same for any. Updates of the bootloader go in the application's secondary
 * slot. A target that the device lacks gives ETS_ERR_TARGET, false or 0. */
#define ETS_TARGET_BOOTLOADER 255U

bool ets_has_target(uint32_t target);
uint32_t ets_update_offset_of(uint32_t target);
uint32_t ets_update_limit_of(uint32_t target);
bool ets_can_request_update_of(uint32_t target);
bool ets_is_running_as(uint32_t target, const uint8_t image_digest[32]);
ETS_MUST_CHECK ets_status ets_last_outcome_of(uint32_t target, ets_outcome *outcome);
bool ets_last_receipt_of(uint32_t target, ets_receipt *receipt); /* the bootloader has none */
ETS_MUST_CHECK ets_status ets_check_stored_update_of(uint32_t target, uint32_t size,
                                                     ets_release *release);
ETS_MUST_CHECK ets_status ets_choose_payload_of(uint32_t target, const ets_source *source,
                                                ets_release *release, ets_payload_choice *smallest,
                                                ets_payload_choice *full);

/* All the images that are requested at a reset are installed, tried and reverted as one set. The
 * checks above do not look at dependencies. The request of the set's first image says whether it is
 * permanent, and ets_confirm() confirms all of it. */
ETS_MUST_CHECK ets_status ets_request_update_of(uint32_t target, bool permanent);

/* Would all dependencies hold, if the stored updates of these images were requested? Bit n stands
 * for image n. It passes the other images through the gate, and needs about 18 KiB of stack. */
ETS_MUST_CHECK ets_status ets_check_dependencies(uint32_t members);

/* The version of the release that installed the bootloader, or else the one that it was built with.
 * ETS_ERR_TARGET if it cannot replace itself. */
ETS_MUST_CHECK ets_status ets_bootloader_version(ets_version *version);

/* An image in its primary slot. ets_port_read() reads it, from ETS_AREA_OF(image,
 * ETS_AREA_PRIMARY).
 */
typedef struct {
    ets_version version;
    uint32_t body_offset;
    uint32_t body_size;
} ets_installed_image;

/* Passes an image through the gate. A boot checks only the application, so call this before you use
 * another image. Needs about 18 KiB of stack. */
ETS_MUST_CHECK ets_status ets_check_image(uint32_t image, ets_installed_image *found);

#endif
