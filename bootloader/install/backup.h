/* The old image's stay in the secondary slot: its header and TLVs as they are, and its body
 * encrypted. This is what both formats share; format_1.c and format_2.c do the rest. In
 * overwrite-only mode nothing calls it. */
#ifndef ETS_INSTALL_BACKUP_H
#define ETS_INSTALL_BACKUP_H

#include <stdbool.h>
#include <stdint.h>

#include "install/job.h"

/* Saves bytes `from` to `to` of the primary slot, which `encrypted` gives. `first_try` says that
 * this swap has not yet touched that part of the secondary slot. */
ETS_MUST_CHECK ets_status ets_backup_write(const ets_job *job, const ets_source *encrypted,
                                           uint32_t from, uint32_t to, bool first_try);

/* What the journal's shape takes for the header or the TLVs leaves the chip unencrypted. So this
 * rechecks it against `size` bytes from `offset` in the old image. */
ETS_MUST_CHECK ets_status ets_backup_recheck_shape(const ets_job *job, uint32_t offset,
                                                   const void *piece, size_t size);

/* The old image: its first `saved` bytes from the backup, and the rest from the primary slot. */
typedef struct ets_old_image ets_old_image;
struct ets_old_image {
    ets_source source;
    const ets_job *job;
    uint32_t saved;
    /* Reads from the backup. */
    ets_status (*read_saved)(const ets_old_image *self, uint32_t offset, uint8_t *out, size_t size);
};

ets_status ets_old_image_read(const ets_source *source, uint32_t offset, uint8_t *out, size_t size);

static inline ets_source ets_old_image_source(const ets_job *job)
{
    return (ets_source){ets_old_image_read, ets_package_size(&job->state.journal.old_shape)};
}

/* Does `old` pass the gate for `purpose`, as the image that the journal names? */
ETS_MUST_CHECK ets_status ets_backup_gate(const ets_old_image *old, ets_purpose purpose);

/* Do the backup's first `saved` bytes, and the primary slot's after them, make the old image?
 * ETS_OK, ETS_ERR_BACKUP, or a transient error. */
ETS_MUST_CHECK ets_status ets_backup_check(ets_job *job, uint32_t saved);

/* Copies `old` over the primary slot, from the journal's step. */
ETS_MUST_CHECK ets_status ets_backup_restore(ets_job *job, const ets_old_image *old);

#endif
