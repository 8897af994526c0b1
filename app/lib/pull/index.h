/* A site's index (docs/fleet-formats.md). Nothing read here is trusted. */
#ifndef ETS_PULL_INDEX_H
#define ETS_PULL_INDEX_H

#include "ets/config.h"
#include "http.h"

/* The images, and the bootloader if it can be replaced. */
#define ETS_PULL_TARGETS (ETS_IMAGES + ETS_SELF_UPDATE)

#define ETS_INDEX_OFFERS_MAX (8U * ETS_PULL_TARGETS)

typedef struct {
    ets_pull_offer offer;
    uint32_t bound; /* it is for the devices of a lower rank */
    uint8_t set;    /* 0, or what it has in common with the offers that it is installed with */
} ets_index_entry;

typedef struct {
    bool too_new; /* its format is a later one, and `count` is 0 */
    uint32_t count;
    ets_index_entry
        entries[ETS_INDEX_OFFERS_MAX]; /* for each target, the first that suits counts */
} ets_index;

/* A bit for each number of a set. */
typedef struct {
    uint8_t bits[32];
} ets_set_list;

static inline void ets_list_set(ets_set_list *list, uint8_t set)
{
    list->bits[set / 8] |= (uint8_t)(1U << set % 8);
}

static inline bool ets_set_is_listed(const ets_set_list *list, uint8_t set)
{
    return (list->bits[set / 8] & 1U << set % 8) != 0;
}

/* Reads index.v2, or else index.v1, and leaves out the offers that this device cannot install, with
 * their sets. Every offer that it returns has sizes that are safe to add, and a record that fits
 * our buffer. */
ets_http_result ets_index_read(ets_http *http, ets_index *index);

/* Has the rollout of this offer reached the device with this kid? */
bool ets_index_reaches(const ets_index *index, const ets_index_entry *entry, const uint8_t kid[32]);

#endif
