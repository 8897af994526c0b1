/* The port's flash, with reads retried and writes read back. */
#ifndef ETS_STORE_FLASH_H
#define ETS_STORE_FLASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ets/config.h"
#include "ets/port.h"
#include "ets/source.h"

/* How often something that may have failed by chance is tried in one boot. */
#define ETS_ATTEMPTS 3U

/* True for an error that says nothing about the package. The next boot may fare better, so no
 * update or backup is given up because of it. */
static inline bool ets_transient(ets_status status)
{
    return status == ETS_ERR_FLASH || status == ETS_ERR_ENTROPY || status == ETS_ERR_FAULT ||
           status == ETS_CUT_SHORT;
}

static inline uint32_t ets_min(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static inline uint32_t ets_max(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

/* `unit` is a power of two. */
static inline uint32_t ets_round_up(uint32_t value, uint32_t unit)
{
    return (value + unit - 1) & ~(unit - 1);
}

static inline const ets_extent *ets_extent_of(ets_area area)
{
    return (ETS_SELF_UPDATE || ETS_IMAGES > 1) && area >= ETS_AREA_COUNT
               ? &ets_port_more_areas()->area[area - ETS_AREA_COUNT]
               : &ets_port_geometry()->area[area];
}

/* ets_flash_copy() moves at most so many bytes at a time. */
#define ETS_COPY_SIZE 1024U

ETS_MUST_CHECK ets_status ets_flash_read(ets_area area, uint32_t offset, void *out, size_t size);

/* The same, but torn words read as zeros: for a copy that must reach its end, and is then checked.
 */
ETS_MUST_CHECK ets_status ets_flash_read_anyway(ets_area area, uint32_t offset, void *out,
                                                size_t size);

/* Counts erases, and writes outside the state area: all that a fault could turn on the primary
 * slot. If it has not changed, neither has that slot. */
uint32_t ets_flash_changes(void);

/* The erases and writes that have been asked for in one area. */
uint32_t ets_flash_changes_in(ets_area area);

/* ETS_ERR_FLASH unless the range reads as erased. */
ETS_MUST_CHECK ets_status ets_flash_check_blank(ets_area area, uint32_t offset, size_t size);

/* Programs at most ETS_COPY_SIZE bytes, and reads back. It does not retry, since flash allows only
 * one or two writes to a word: after a failure, erase and start again. */
ETS_MUST_CHECK ets_status ets_flash_program(ets_area area, uint32_t offset, const void *data,
                                            size_t size);

/* ETS_ERR_FLASH unless the flash can be read there, and holds `data`. */
ETS_MUST_CHECK ets_status ets_flash_compare(ets_area area, uint32_t offset, const void *data,
                                            size_t size);

/* Erases the sectors that hold bytes `from` to `to`; `from` starts one. */
ETS_MUST_CHECK ets_status ets_flash_erase(ets_area area, uint32_t from, uint32_t to);

/* Programs bytes `from` to `to` of a source at `base + from`, padded with erased bytes to a whole
 * write. */
ETS_MUST_CHECK ets_status ets_flash_copy(ets_area area, uint32_t base, const ets_source *source,
                                         uint32_t from, uint32_t to);

bool ets_flash_blank(const void *data, size_t size);

/* An area, from `base` on, as a source. */
typedef struct {
    ets_source source;
    ets_area area;
    uint32_t base;
} ets_flash_source;

ets_flash_source ets_flash_source_at(ets_area area, uint32_t base, uint32_t limit);

#endif
