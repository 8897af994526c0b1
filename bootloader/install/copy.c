#include "install/copy.h"

#include <string.h>

#include "crypto/secure.h"
#include "install/backup.h"
#include "store/flash.h"
#include "store/slots.h"
#include "store/trailer.h"

/* The trailer may share its sector with the image, so a torn one is mended by rewriting both. */
static ets_status write_last_sector(const ets_job *job, const ets_copy_plan *plan)
{
    const uint32_t sector = ets_last_sector(job->slots.primary);

    ETS_TRY(ets_flash_erase(job->slots.primary, sector, sector + 1));
    ETS_TRY(ets_flash_copy(job->slots.primary, 0, plan->image, sector, plan->image->limit));
    if (plan->confirmed) {
        ETS_TRY(ets_trailer_set(job->slots.primary, ETS_TRAILER_IMAGE_OK));
    }
    ETS_TRY(ets_trailer_set(job->slots.primary, ETS_TRAILER_COPY_DONE));
    return ets_trailer_set(job->slots.primary, ETS_TRAILER_MAGIC);
}

/* `changes` counts those to the primary slot before the step's first try. */
static ets_status move_stride(const ets_job *job, const ets_copy_plan *plan, uint32_t step,
                              uint32_t from, uint32_t to, bool first_try, uint32_t changes)
{
    if (!ETS_OVERWRITE && step % 2 == 0) {
        /* If a fault has changed the old image, another try would put one keystream over two texts.
         */
        ETS_RECHECK(ets_flash_changes_in(job->slots.primary), changes);
        return ets_backup_write(job, plan->backup, from, to, first_try);
    }
    ETS_TRY(ets_flash_erase(job->slots.primary, from, to));
    return ets_flash_copy(job->slots.primary, 0, plan->image, from, to);
}

ets_status ets_copy(ets_job *job, const ets_copy_plan *plan)
{
    const uint32_t stride = ets_slots_stride(job->slots);
    const uint32_t last_step = 2 * (ets_round_up(plan->extent, stride) / stride);
    const uint32_t image_end = ets_min(plan->image->limit, ets_last_sector(job->slots.primary));

    /* A fault that skipped a refusal would arrive here with no keys. */
    ETS_TRY(ets_job_check_keys(job));
    job->primary_status = ETS_ERR_UNFINISHED;
    memset(&job->primary, 0, sizeof job->primary);

    /* Only the first step can have been begun before. */
    bool untried = plan->fresh;

    for (uint32_t step = job->state.last.step; step <= last_step; step++) {
        const uint32_t from = step / 2 * stride;
        const uint32_t to =
            ets_min(from + stride, step % 2 == 0 ? ets_package_size(&plan->to_save) : image_end);
        const uint32_t changes = ets_flash_changes_in(job->slots.primary);
        ets_status status = ETS_ERR_FLASH;

        if (from >= to && step != last_step) {
            continue;
        }
        for (unsigned attempt = 0; attempt < ETS_ATTEMPTS && status == ETS_ERR_FLASH; attempt++) {
            /* A fault could bring the last swap's journal, or a wrong `job` whose primary slot is
             * the secondary. */
            ETS_RECHECK(job->state.last.phase, plan->phase);
            status = step == last_step
                         ? write_last_sector(job, plan)
                         : move_stride(job, plan, step, from, to, untried && attempt == 0, changes);
        }
        ETS_TRY(status);
        untried = true;
        if (ETS_FORMAT_2 && plan->finish_step != NULL && step != last_step) {
            plan->finish_step(plan->image, step);
        }
        ETS_TRY(ets_job_advance(job, step + 1));
    }
    return ETS_OK;
}

uint32_t ets_copy_saved(const ets_job *job)
{
    return (job->state.last.step + 1) / 2 * ets_slots_stride(job->slots);
}
