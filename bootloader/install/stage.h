/* Turning a patch into an image that the swap can take. */
#ifndef ETS_INSTALL_STAGE_H
#define ETS_INSTALL_STAGE_H

#include "install/job.h"

/* With the keys open: decodes the update against the primary slot, and writes the result,
 * encrypted, behind it. Nothing else is written, so after a cut it just starts again. If the result
 * has the image's digest, `staged` gets its note. ETS_ERR_PATCH if not. */
ETS_MUST_CHECK ets_status ets_stage(ets_job *job, ets_note *staged);

#endif
