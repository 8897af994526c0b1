/* A site's index (docs/fleet-formats.md). Nothing read here is trusted. */
#ifndef ETS_PULL_INDEX_H
#define ETS_PULL_INDEX_H

#include "http.h"

#define ETS_INDEX_OFFERS_MAX 8U

typedef struct {
    bool too_new; /* its format is a later one, and `count` is 0 */
    uint32_t count;
    ets_pull_offer offers[ETS_INDEX_OFFERS_MAX]; /* a device takes the first that is for it */
    uint32_t bounds[ETS_INDEX_OFFERS_MAX];       /* each is for the devices of a lower rank */
} ets_index;

/* Reads index.v2, or else index.v1, and leaves out the kinds of offer that we do not know. Every
 * offer that it returns has sizes that are safe to add, and a record that fits our buffer. */
ets_http_result ets_index_read(ets_http *http, ets_index *index);

/* Has the rollout of this offer reached the device with this kid? */
bool ets_index_reaches(const ets_index *index, uint32_t offer, const uint8_t kid[32]);

#endif
