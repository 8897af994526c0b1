#include "install/records.h"

#include <string.h>

#include "ets/mailbox.h"
#include "kem/key.h"

#define MAGIC_SIZE 12U

/* Format 2 and self-update, and what would leave stored anchors or a stored key unread. */
#define FEATURES_TO_KEEP ((uint32_t)ETS_FEATURES & (1U << 1 | 1U << 5 | 1U << 7 | 1U << 8))

#ifndef ETS_VERSION_FIELDS
#define ETS_VERSION_FIELDS 0, 0, 0, 0
#endif

typedef struct {
    char magic[MAGIC_SIZE];
    ets_version version;
    uint8_t reads[4]; /* the latest identity, key, state and mailbox */
} version_record;

const ets_feature_record ets_features = {"etsboot\0opt", ETS_FEATURES};

static const version_record own_version = {
    "etsboot\0ver",
    {ETS_VERSION_FIELDS},
    {ETS_IDENTITY_VERSION, ETS_KEY_VERSION, ETS_STATE_VERSION, ETS_ORDER_VERSION},
};

/* Reads the record that starts as `own` does. That spares this binary a second copy of the magic.
 */
static ets_status find(const ets_source *bootloader, const void *own, void *found, uint32_t size)
{
    for (uint32_t offset = 0; offset + size <= bootloader->limit; offset += 4) {
        ETS_TRY(bootloader->read(bootloader, offset, found, MAGIC_SIZE));
        if (memcmp(found, own, MAGIC_SIZE) == 0) {
            return bootloader->read(bootloader, offset, found, size);
        }
    }
    return ETS_ERR_UNSUITABLE;
}

static bool verifies_an_anchor(const ets_build_record *build, const ets_state *state)
{
    const size_t algorithms = sizeof build->signatures / sizeof build->signatures[0];

    for (uint32_t i = 0; i < ETS_ANCHORS_MAX * algorithms; i++) {
        ets_live_anchor anchor;

        if (ets_anchor_at(state, i % ETS_ANCHORS_MAX, &anchor) &&
            ets_is_post_quantum(anchor.key.alg) &&
            anchor.key.alg == build->signatures[i / ETS_ANCHORS_MAX]) {
            return true;
        }
    }
    return false;
}

ets_status ets_check_records(const ets_source *bootloader, const ets_state *state)
{
    if (!ETS_SELF_UPDATE) { /* so that such a port needs no ets_port_more_areas(), even at -O0 */
        return ETS_ERR_UNSUITABLE;
    }
    const ets_geometry *geometry = ets_port_geometry();
    const void *own_build = (const char *)geometry - offsetof(ets_build_record, geometry);
    ets_build_record build;
    ets_area_record areas;
    ets_feature_record features;
    version_record version;

    ETS_TRY(find(bootloader, own_build, &build, sizeof build));
    ETS_TRY(find(bootloader, ets_port_more_areas(), &areas, sizeof areas));
    ETS_TRY(find(bootloader, &ets_features, &features, sizeof features));
    ETS_TRY(find(bootloader, &own_version, &version, sizeof version));

    bool suits = build.version == 1 && build.kem == ETS_KEM && build.shares == ETS_SHARES &&
                 build.overwrite == ETS_OVERWRITE &&
                 memcmp(&build.geometry, geometry, sizeof *geometry) == 0 &&
                 memcmp(&areas, ets_port_more_areas(), sizeof areas) == 0 &&
                 (features.bits & FEATURES_TO_KEEP) == FEATURES_TO_KEEP &&
                 verifies_an_anchor(&build, state);

    for (size_t i = 0; i < sizeof version.reads; i++) {
        suits = suits && version.reads[i] >= own_version.reads[i];
    }
    if (!suits) {
        return ETS_ERR_UNSUITABLE;
    }
    return ets_version_order(&version.version) < ets_version_order(&own_version.version)
               ? ETS_ERR_ROLLBACK
               : ETS_OK;
}
