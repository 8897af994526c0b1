/* Keeps plain firmware in the secondary slot's first sector while it stages a patch. */
#include "install/stage.h"
#include "store/flash.h"
#include "wrap.h"

WRAP(ets_status, stage, (ets_job * job, ets_note *staged))
{
    const ets_flash_source base =
        ets_flash_source_at(job->slots.primary, job->primary.findings.fields.shape.header, 64);

    ETS_TRY(ets_flash_copy(job->slots.secondary, 0, &base.source, 0, base.source.limit));
    const ets_status status = real_stage(job, staged);

    ETS_TRY(ets_flash_erase(job->slots.secondary, 0, 1));
    return status;
}
