/* After a cut in the application's swap, finishes that and forgets the other images. */
#include "install/set.h"
#include "install/install.h"
#include "wrap.h"

WRAP(ets_status, set_work, (ets_job * job))
{
    return job->state.last.phase == ETS_PHASE_INSTALLING ? ets_install_resume(job)
                                                         : real_set_work(job);
}
