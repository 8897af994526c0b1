/* From a package in the secondary slot to open keys. `claim` gets the version that its header
 * states, even after a refusal. */
#ifndef ETS_INSTALL_ADMIT_H
#define ETS_INSTALL_ADMIT_H

#include "install/job.h"

/* Every public check of the package alone, into the job's `update`. The job's primary slot must
 * have been checked. */
ETS_MUST_CHECK ets_status ets_gate_update(ets_job *job, ets_package *package, ets_version *claim);

/* The same, and then it decapsulates, within the signer's budget. Fills in the nonce and the old
 * digest of `journal`, whose keys it derives. */
ETS_MUST_CHECK ets_status ets_admit(ets_job *job, ets_journal *journal, ets_version *claim);

#endif
