/* The end of a trial: the image is confirmed, or the backup comes back. trial_none.c is for
 * overwrite-only mode. */
#ifndef ETS_INSTALL_TRIAL_H
#define ETS_INSTALL_TRIAL_H

#include "install/job.h"

/* Commits the application's confirmation, or reverts. */
ETS_MUST_CHECK ets_status ets_trial_end(ets_job *job);

/* Its three ways, for a set. The job's primary slot must have been checked. */
ETS_MUST_CHECK ets_status ets_trial_confirm(ets_job *job);
ETS_MUST_CHECK ets_status ets_trial_revert(ets_job *job, ets_status why);
ETS_MUST_CHECK ets_status ets_trial_give_up(ets_job *job, ets_status error);

/* Reverts, with the job's keys open. If the backup is bad, the primary slot is left as it is. */
ETS_MUST_CHECK ets_status ets_revert(ets_job *job, ets_status why);

/* Carries on with a revert that was cut short. */
ETS_MUST_CHECK ets_status ets_revert_resume(ets_job *job);

#endif
