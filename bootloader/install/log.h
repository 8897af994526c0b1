#ifndef ETS_INSTALL_LOG_H
#define ETS_INSTALL_LOG_H

#include "ets/status.h"
#include "ets/version.h"

/* Logs "etsboot: EVENT VERSION: ERROR", less the version if NULL and the error if ETS_OK.
 * `sign-update simulate` reads these lines. */
void ets_log(const char *event, const ets_version *version, ets_status error);

#endif
