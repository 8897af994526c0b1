/* What a port gives the core. docs/porting.md walks through it. */
#ifndef ETS_PORT_H
#define ETS_PORT_H

#include <stddef.h>
#include <stdint.h>

#include "ets/status.h"

typedef enum {
    ETS_AREA_IDENTITY,
    ETS_AREA_KEY,
    ETS_AREA_STATE,
    ETS_AREA_PRIMARY,
    ETS_AREA_SECONDARY,
    ETS_AREA_COUNT,
    /* Only with a stage 0. The first is the part that it replaces, which the core only reads. */
    ETS_AREA_BOOTLOADER = ETS_AREA_COUNT,
    ETS_AREA_MAILBOX,
    ETS_AREA_OTHER_IMAGES,
    ETS_AREA_LAST = ETS_AREA_OTHER_IMAGES + 8
} ets_area;

/* An image's ETS_AREA_STATE, ETS_AREA_PRIMARY or ETS_AREA_SECONDARY. Image 0 is the application. */
#define ETS_AREA_OF(image, area)      \
    ((ets_area)((image) == 0 ? (area) \
                             : ETS_AREA_OTHER_IMAGES + 3 * ((image)-1) + (area)-ETS_AREA_STATE))

#define ETS_WRITE_SIZE_MAX 32U

typedef struct {
    uint32_t address;     /* for the port and for provisioning; the core uses offsets */
    uint32_t size;        /* for the state area and the slots, a whole number of sectors */
    uint32_t sector_size; /* the unit of erasing: a power of two, at least 512 */
} ets_extent;

typedef struct {
    ets_extent area[ETS_AREA_COUNT];
    uint32_t write_size;   /* the unit of programming: a power of two up to ETS_WRITE_SIZE_MAX */
    uint32_t erased_value; /* 0xff or 0x00 */
} ets_geometry;

const ets_geometry *ets_port_geometry(void);

/* Only with a stage 0 or several images: where the areas after ETS_AREA_COUNT are. ets/config.h
 * defines the record. */
typedef struct ets_area_record ets_area_record;
const ets_area_record *ets_port_more_areas(void);

/* Flash, for the state area and the slots. Each returns when the operation is complete, with
 * ETS_ERR_FLASH if it failed; the core tries again. A read of a word that was torn by a power cut
 * may instead give ETS_ERR_UNREADABLE (an ECC error). Reads have any alignment. */
ETS_MUST_CHECK ets_status ets_port_read(ets_area area, uint32_t offset, void *out, size_t size);

/* `offset` and `size` are multiples of the write size, and `data` is 4-byte aligned. */
ETS_MUST_CHECK ets_status ets_port_program(ets_area area, uint32_t offset, const void *data,
                                           size_t size);

/* Erases the one sector that starts at `offset`. */
ETS_MUST_CHECK ets_status ets_port_erase(ets_area area, uint32_t offset);

/* Optional. The bootloader's next erase or program is of this range. A port that can should make
 * the rest of the flash read-only, so that no single fault can send a write elsewhere. */
void ets_port_allow_write(ets_area area, uint32_t offset, size_t size);

/* The identity and key areas are in internal, memory-mapped flash, 4-byte aligned. Only kem/ asks
 * for the key: with a token from the gate, or to store a new one (see ets/key_areas.h). */
const void *ets_port_identity(void);
const void *ets_port_key(void);

/* Optional. The application's state area in memory, from which added anchors are read. Without this
 * function the core goes by the geometry's address. */
const void *ets_port_state(void);

/* Optional. The core has read the key for now, and calls ets_port_key() before it reads it again.
 * A port that can should make the area unreadable outside those two calls, so that no stray
 * address reaches it. */
void ets_port_hide_key(void);

/* Raw bytes from the hardware's generator; the core tests their health. Gives ETS_ERR_ENTROPY
 * after a bounded wait if there are none. */
ETS_MUST_CHECK ets_status ets_port_entropy(uint8_t *out, size_t size);

/* Called before every erase, program, bulk read, verification and decapsulation. */
void ets_port_feed_watchdog(void);

/* One line of text, without its line end. It never holds a secret. */
void ets_port_log(const char *line);

#endif
