#ifndef ETS_INSTALL_LOG_H
#define ETS_INSTALL_LOG_H

#include "ets/app.h"

/* Numbers, and unlikely ones, so that a fault which lands on a call cannot have it print RAM. */
typedef enum {
    ETS_LOG_ACTION = 0x6c90, /* plus an ets_action */
    ETS_LOG_RESUMING = ETS_LOG_ACTION + ETS_ACTION_REFUSED + 1,
    ETS_LOG_VERIFIED,
    ETS_LOG_DECAPSULATED,
    ETS_LOG_POSTPONED,
    ETS_LOG_NO_IMAGE,
    ETS_LOG_RESTARTING,
    ETS_LOG_BOOTING,
} ets_log_event;

/* Logs "etsboot: EVENT VERSION: ERROR", less the version if NULL and the error if ETS_OK.
 * `sign-update simulate` reads these lines. */
void ets_log(ets_log_event event, const ets_version *version, ets_status error);

/* With a stage 0 or several images: says which target the versions of the next lines are of. */
void ets_log_target(uint32_t target);

#endif
