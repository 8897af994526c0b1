/* From a package in the secondary slot to an open journal. */
#ifndef ETS_INSTALL_BEGIN_H
#define ETS_INSTALL_BEGIN_H

#include "install/job.h"

/* Gates the package, decapsulates it, stages it if it is a patch, and opens the journal. Only
 * staging erases anything before all of that has succeeded, and never the package or the primary
 * slot. `claim` gets the version that the header states, even after a refusal. For a new
 * bootloader it ends as ets_self_update_order() does. */
ETS_MUST_CHECK ets_status ets_begin(ets_job *job, bool permanent, ets_version *claim);

/* Only an image that has just passed the gate is saved. Zeros if there is none. */
static inline ets_shape ets_shape_to_save(const ets_job *job)
{
    return !ETS_OVERWRITE && job->primary_status == ETS_OK ? job->primary.findings.fields.shape
                                                           : (ets_shape){0};
}

#endif
