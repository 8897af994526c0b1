/* The identity area, read in place. docs/stored-formats.md gives its bytes. */
#ifndef ETS_STORE_IDENTITY_H
#define ETS_STORE_IDENTITY_H

#include <stdint.h>

#include "crypto/signature.h"
#include "ets/config.h"
#include "package/package.h"

#define ETS_ANCHORS_MAX 8U

/* The version for a device that makes its own key, and the latest that this build reads. */
#define ETS_IDENTITY_WITH_CELLS 2U
#define ETS_IDENTITY_VERSION (ETS_KEY_ON_DEVICE ? ETS_IDENTITY_WITH_CELLS : 1U)

/* Where the device may store the key that it makes: see store/own_key.h. */
typedef struct {
    uint32_t offset; /* of the first cell in this area */
    uint32_t count;
    uint32_t erase; /* 1: there is one cell, in sectors of its own */
} ets_key_cells;

typedef struct {
    int32_t alg;
    uint8_t kid[ETS_KID_SIZE];
    uint32_t key_offset;
    uint32_t key_size;
    uint32_t prepared_offset;
    uint32_t prepared_size;
} ets_anchor;

typedef struct {
    uint32_t magic;
    uint32_t version;
    uint8_t vendor_id[16];
    uint8_t class_id[16];
    union {
        uint8_t device_kid[ETS_KID_SIZE]; /* in version 1 */
        ets_key_cells cells;              /* in version 2 */
    };
    int32_t kem;
    uint8_t anchor_count;
    uint8_t threshold;
    uint8_t needs_classical;
    uint8_t reserved;
    ets_anchor anchors[];
} ets_identity;

/* Is this, from ets_port_identity(), a well-formed identity for this build's KEM? ETS_OK,
 * ETS_ERR_IDENTITY_TOO_NEW or ETS_ERR_IDENTITY. */
ETS_MUST_CHECK ets_status ets_identity_check(const ets_identity *identity);

ets_public_key ets_anchor_key(const ets_identity *identity, const ets_anchor *anchor);

#endif
