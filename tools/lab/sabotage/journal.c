/* Records each step as done before it has been. Without a power cut, nothing shows. */
#include "install/job.h"

/* The linker's --wrap gives these their names. */
ets_status honest_advance(ets_job *job, uint32_t step) __asm__("__real_ets_job_advance");
ets_status hasty_advance(ets_job *job, uint32_t step) __asm__("__wrap_ets_job_advance");

ets_status hasty_advance(ets_job *job, uint32_t step)
{
    return honest_advance(job, step + 1);
}
