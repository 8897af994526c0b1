/* For a port that lets the device make its key. docs/porting.md says what else that takes. */
#ifndef ETS_KEY_AREAS_H
#define ETS_KEY_AREAS_H

#include <stdbool.h>

#include "ets/config.h"

/* The core sets this to ETS_KEY_AREAS_OPEN while it stores a new key, and at no other time. */
extern volatile uint32_t ets_key_areas_state;
#define ETS_KEY_AREAS_OPEN 0x6b3c95a6U

/* May ets_port_read(), or else ets_port_program() and ets_port_erase(), reach ETS_AREA_IDENTITY or
 * ETS_AREA_KEY now? A port asks at each call, so that a faulty area number does no harm. */
static inline bool ets_key_area_in_reach(ets_area area, bool reading)
{
    return ETS_KEY_ON_DEVICE &&
           ((reading && area == ETS_AREA_IDENTITY) || ets_key_areas_state == ETS_KEY_AREAS_OPEN);
}

#endif
