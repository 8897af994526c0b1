/* An image's two slots, and where packages lie in them. */
#ifndef ETS_STORE_SLOTS_H
#define ETS_STORE_SLOTS_H

#include <stdint.h>

#include "ets/port.h"

typedef struct {
    ets_area primary;   /* holds the image that runs */
    ets_area secondary; /* holds an update, and after a swap the backup */
} ets_slots;

/* An image's pair. Only the entry points of ets/boot.h and ets/app.h name one. */
#define ETS_SLOTS_OF(image) \
    ((ets_slots){ETS_AREA_OF(image, ETS_AREA_PRIMARY), ETS_AREA_OF(image, ETS_AREA_SECONDARY)})
#define ETS_APPLICATION_SLOTS ETS_SLOTS_OF(0)

/* ETS_ERR_GEOMETRY unless the port's geometry keeps the rules of store/layout.h. */
ETS_MUST_CHECK ets_status ets_slots_check(ets_slots slots);

/* ETS_STRIDE, ETS_UPDATE_OFFSET and ETS_UPDATE_LIMIT of store/layout.h, for the port's geometry. */
uint32_t ets_slots_stride(ets_slots slots);
uint32_t ets_slots_update_offset(ets_slots slots);
uint32_t ets_slots_limit(ets_slots slots);

/* Where in the secondary slot the result of a patch is staged, behind a package of this size. */
uint32_t ets_slots_staging_offset(ets_slots slots, uint32_t package_size);

/* The offset of the sector that holds a slot's trailer. */
uint32_t ets_last_sector(ets_area slot);

#endif
