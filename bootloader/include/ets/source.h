/* Somewhere that a package can be read from: a slot, a buffer, a connection. */
#ifndef ETS_SOURCE_H
#define ETS_SOURCE_H

#include <stddef.h>
#include <stdint.h>

#include "ets/status.h"

typedef struct ets_source ets_source;

/* To carry state, make this the first member of a larger struct. */
struct ets_source {
    /* Offsets count from the package's first byte. Two reads need not agree. */
    ets_status (*read)(const ets_source *self, uint32_t offset, uint8_t *out, size_t size);
    /* A longer package is refused, and nothing is read past it. */
    uint32_t limit;
};

#endif
