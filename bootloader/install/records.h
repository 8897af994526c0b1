/* What a bootloader's binary says of itself, to sign-update and to the bootloader that it replaces.
 * docs/stored-formats.md gives the bytes. */
#ifndef ETS_INSTALL_RECORDS_H
#define ETS_INSTALL_RECORDS_H

#include "install/job.h"

typedef struct {
    char magic[12];
    uint32_t bits;
} ets_feature_record;

extern const ets_feature_record ets_features;

/* Would the bootloader whose plain bytes these are suit this device? ETS_OK, ETS_ERR_UNSUITABLE,
 * ETS_ERR_ROLLBACK, or the source's error. */
ETS_MUST_CHECK ets_status ets_check_records(const ets_source *bootloader, const ets_state *state);

#endif
