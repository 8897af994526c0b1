/* A swap and a revert in format 1: AES over both bodies, which are checked once they are plain. */
#include <string.h>

#include "crypto/secure.h"
#include "install/backup.h"
#include "install/formats.h"
#include "store/flash.h"

typedef struct {
    ets_source source;
    const ets_job *job;
    const ets_shape *shape;
} job_source;

static ets_status read_new(const ets_source *source, uint32_t offset, uint8_t *out, size_t size)
{
    const job_source *self = (const job_source *)source;
    const ets_job *job = self->job;
    const uint32_t start = ets_slots_update_offset(job->slots);

    /* A torn word does not stop the swap. The image then fails its digest, and is reverted from a
     * backup that is complete. */
    ETS_TRY(ets_flash_read_anyway(job->slots.secondary, start + offset, out, size));
    ets_cipher_apply(&job->keys, ETS_STREAM_CONTENT, self->shape, offset, out, size);
    return ets_job_overlay(job, offset, out, size);
}

/* Not inlined, so that two calls share no register. */
__attribute__((noinline)) static ets_status encrypt(const ets_job *job, const ets_shape *shape,
                                                    uint32_t offset, uint8_t *out, size_t size)
{
    ETS_TRY(ets_flash_read(job->slots.primary, offset, out, size));
    ets_cipher_apply(&job->keys, ETS_STREAM_BACKUP, shape, offset, out, size);
    return ETS_OK;
}

/* A fault could leave bytes plain, or give a faulty block from which AES's key can be worked out.
 * So nothing leaves the chip until a second encryption, by a second copy of the shape, agrees. */
static ets_status read_encrypted(const ets_source *source, uint32_t offset, uint8_t *out,
                                 size_t size)
{
    const job_source *self = (const job_source *)source;
    uint32_t again[ETS_COPY_SIZE / 4];

    ETS_TRY(encrypt(self->job, self->shape, offset, out, size));
    ETS_TRY(
        encrypt(self->job, &self->job->state.journal.old_shape, offset, (uint8_t *)again, size));
    ETS_TRY(ets_cipher_check(&self->job->keys)); /* an engine that has stopped fails both alike */
    ETS_TRY(ets_backup_recheck_shape(self->job, offset, again, size));
    return ets_recheck((uint32_t)memcmp(out, again, size), 0);
}

ets_status ets_format_1_swap(ets_job *job, ets_copy_plan *plan)
{
    const ets_shape *shape = &job->state.journal.new_shape;
    const job_source image = {{read_new, ets_package_size(shape)}, job, shape};
    const job_source backup = {{read_encrypted, UINT32_MAX}, job, &plan->to_save};

    plan->image = &image.source;
    plan->backup = ETS_OVERWRITE ? NULL : &backup.source;
    return ets_copy(job, plan);
}

static ets_status read_saved(const ets_old_image *self, uint32_t offset, uint8_t *out, size_t size)
{
    const ets_job *job = self->job;

    ETS_TRY(ets_flash_read_anyway(job->slots.secondary, offset, out, size));
    ets_cipher_apply(&job->keys, ETS_STREAM_BACKUP, &job->state.journal.old_shape, offset, out,
                     size);
    return ETS_OK;
}

ets_status ets_format_1_check_backup(const ets_job *job, uint32_t saved)
{
    const ets_old_image old = {ets_old_image_source(job), job, saved, read_saved};

    return ets_backup_gate(&old, ETS_FOR_BOOT);
}

ets_status ets_format_1_restore(ets_job *job)
{
    const ets_old_image old = {ets_old_image_source(job), job, UINT32_MAX, read_saved};

    return ets_backup_restore(job, &old);
}
