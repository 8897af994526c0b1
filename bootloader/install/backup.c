#include "install/backup.h"

#include <string.h>

#include "crypto/secure.h"
#include "install/copy.h"
#include "install/formats.h"
#include "store/flash.h"

/* An earlier try may have shown an outsider this part of the backup. If a fault turned this erase
 * on the primary slot, the same keystream would now meet another text. */
static ets_status erase_again(const ets_job *job, uint32_t from, uint32_t to)
{
    const ets_flash_source text = ets_flash_source_at(job->slots.primary, from, to - from);
    uint8_t digests[2][ETS_SHA256_SIZE];
    ets_status status = ets_source_digest(digests[0], &text.source);

    if (status == ETS_OK) {
        status = ets_flash_erase(job->slots.secondary, from, to);
    }
    if (status == ETS_OK) {
        status = ets_source_digest(digests[1], &text.source);
    }
    if (status == ETS_OK) {
        status = ets_recheck(ets_equal(digests[0], digests[1], sizeof digests[0]), true);
    }
    ets_wipe(digests, sizeof digests);
    return status;
}

ets_status ets_backup_write(const ets_job *job, const ets_source *encrypted, uint32_t from,
                            uint32_t to, bool first_try)
{
    /* An application usually erases the first stride before the update. Reading as blank proves
     * nothing once an erase or a write of ours may have been cut there. */
    if (!first_try) {
        ETS_TRY(erase_again(job, from, to));
    } else if (from != 0 || ets_flash_check_blank(job->slots.secondary, 0, to) != ETS_OK) {
        ETS_TRY(ets_flash_erase(job->slots.secondary, from, to));
    }
    return ets_flash_copy(job->slots.secondary, 0, encrypted, from, to);
}

ets_status ets_backup_recheck_shape(const ets_job *job, uint32_t offset, const void *piece,
                                    size_t size)
{
    const ets_shape *shape = &job->state.journal.old_shape;

    if (offset == 0) {
        ets_header header;

        memcpy(&header, piece, sizeof header);
        ETS_RECHECK(header.header_size, shape->header);
        ETS_RECHECK(header.body_size, shape->body);
    }
    return ets_recheck(offset + size <= ets_package_size(shape), true);
}

/* An outsider can change the backup, and in format 1 so flip chosen bits of the plain body. If they
 * could also aim the parser at that body, its errors and its timing would tell them the firmware.
 * So the sizes come from the journal, here and in what a revert leaves in the primary slot. */
ets_status ets_old_image_read(const ets_source *source, uint32_t offset, uint8_t *out, size_t size)
{
    const ets_old_image *self = (const ets_old_image *)source;
    const ets_job *job = self->job;
    const uint32_t count = offset < self->saved ? ets_min((uint32_t)size, self->saved - offset) : 0;

    if (count != 0) {
        ETS_TRY(self->read_saved(self, offset, out, count));
    }
    if (count != size) {
        ETS_TRY(ets_flash_read(job->slots.primary, offset + count, out + count, size - count));
    }
    ets_shape_impose(&job->state.journal.old_shape, offset, out, size);
    return ETS_OK;
}

ets_status ets_backup_gate(const ets_old_image *old, ets_purpose purpose)
{
    const ets_gate_request request = {{&old->source, NULL}, purpose, NULL};
    ets_package package;
    ets_verdict verdict;

    ETS_TRY(ets_job_gate(old->job, &verdict, &package, &request));
    return memcmp(verdict.findings.fields.image_digest, old->job->state.journal.old_digest,
                  ETS_SHA256_SIZE) == 0
               ? ETS_OK
               : ETS_ERR_BACKUP;
}

ets_status ets_backup_check(ets_job *job, uint32_t saved)
{
    ets_status status = ETS_ERR_BACKUP;

    /* A backup that fails is given up for good, so one bad read or glitch must not be enough. */
    for (unsigned attempt = 0; attempt < ETS_ATTEMPTS; attempt++) {
        status = ETS_IN_FORMAT_2(job) ? ets_format_2_check_backup(job, saved)
                                      : ets_format_1_check_backup(job, saved);
        if (status == ETS_OK) {
            return ETS_OK;
        }
    }
    /* ETS_ERR_FAULT would be tried again at each boot, so flash that never reads the same twice
     * could keep a trial going for ever. */
    return status == ETS_ERR_FLASH ? status : ETS_ERR_BACKUP;
}

ets_status ets_backup_restore(ets_job *job, const ets_old_image *old)
{
    const ets_copy_plan plan = {
        .phase = ETS_PHASE_REVERTING,
        .image = &old->source,
        .extent = old->source.limit,
        .confirmed = true,
    };

    return ets_copy(job, &plan);
}
