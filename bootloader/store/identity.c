#include "store/identity.h"

#include "ets/config.h"
#include "ets/port.h"

#define MAGIC 0x49535445U /* "ETSI" */

_Static_assert(sizeof(ets_identity) == 80 && sizeof(ets_anchor) == 52, "the stored layout");

static bool within_area(uint32_t offset, uint32_t size)
{
    const uint32_t area_size = ets_port_geometry()->area[ETS_AREA_IDENTITY].size;

    return offset % 4 == 0 && offset <= area_size && size <= area_size - offset;
}

ets_status ets_identity_check(const ets_identity *identity)
{
    if (identity->magic == MAGIC && identity->version > ETS_IDENTITY_VERSION) {
        return ETS_ERR_IDENTITY_TOO_NEW;
    }
    if (identity->magic != MAGIC || identity->version == 0 || identity->kem != ETS_KEM ||
        identity->anchor_count > ETS_ANCHORS_MAX || identity->threshold == 0 ||
        identity->threshold > identity->anchor_count ||
        !within_area(sizeof *identity, identity->anchor_count * (uint32_t)sizeof(ets_anchor))) {
        return ETS_ERR_IDENTITY;
    }
    for (unsigned i = 0; i < identity->anchor_count; i++) {
        const ets_anchor *anchor = &identity->anchors[i];

        if (!within_area(anchor->key_offset, anchor->key_size) ||
            !within_area(anchor->prepared_offset, anchor->prepared_size)) {
            return ETS_ERR_IDENTITY;
        }
    }
    return ETS_OK;
}

ets_public_key ets_anchor_key(const ets_identity *identity, const ets_anchor *anchor)
{
    const uint8_t *area = (const uint8_t *)identity;

    return (ets_public_key){
        .alg = anchor->alg,
        .raw = area + anchor->key_offset,
        .raw_size = anchor->key_size,
        .prepared = area + anchor->prepared_offset,
        .prepared_size = anchor->prepared_size,
    };
}
