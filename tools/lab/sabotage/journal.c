/* Records each step as done before it has been. */
#include "install/job.h"
#include "wrap.h"

WRAP(ets_status, job_advance, (ets_job * job, uint32_t step))
{
    return real_job_advance(job, step + 1);
}
