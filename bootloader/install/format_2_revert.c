/* Reading a format 2 backup, whose pieces lead back to a link in the state area. */
#include <string.h>

#include "install/backup.h"
#include "install/formats.h"

/* Secret. */
typedef struct {
    ets_old_image old;
    ets_stream_reader reader;
    uint32_t piece[ETS_CHUNK_SIZE / 4];
} plain_backup;

/* A revert that stopped short would leave one image's header over the other's body. */
static ets_status read_plain(const ets_old_image *old, uint32_t offset, uint8_t *out, size_t size)
{
    return ets_stream_read_anyway(&((plain_backup *)old)->reader, offset, out, size);
}

static void open_backup(plain_backup *self, ets_job *job, uint32_t saved)
{
    ets_chain *chain = &self->reader.chain;

    memset(self, 0, sizeof *self);
    self->old = (ets_old_image){ets_old_image_source(job), job, saved, read_plain};
    self->reader.shape = &job->state.journal.old_shape;
    self->reader.piece = (uint8_t *)self->piece;
    chain->area = job->slots.secondary;
    chain->total = self->old.source.limit;
    chain->end = job->state.notes[ETS_NOTE_BACKUP_LINK];
    chain->links = &job->links;
    ets_links_reset(&job->links, sizeof self->piece, 0);
    ets_keystream_open(&self->reader.keystream, &job->vault, ETS_KEY_OWN, ETS_KEYS_TO_READ,
                       ETS_BACKUP_STREAM);
}

/* Not inlined, so that the gate need not share the stack with it. */
__attribute__((noinline)) static ets_status check_digest(ets_job *job, uint32_t saved)
{
    plain_backup self;
    uint8_t digest[ETS_SHA256_SIZE];

    open_backup(&self, job, saved);
    self.old.source.limit = ets_body_end(self.reader.shape);
    const ets_status status = ets_source_digest(digest, &self.old.source);
    const bool genuine = !self.reader.chain.spoiled &&
                         ets_equal(digest, job->state.journal.old_digest, sizeof digest);

    ets_wipe(&self, sizeof self);
    ets_wipe(digest, sizeof digest);
    ETS_TRY(status);
    return genuine ? ETS_OK : ETS_ERR_BACKUP;
}

/* The header and the TLVs are not encrypted, and the gate reads no more than those. */
static ets_status read_as_stored(const ets_old_image *old, uint32_t offset, uint8_t *out,
                                 size_t size)
{
    return ets_flash_read_anyway(old->job->slots.secondary, offset, out, size);
}

ets_status ets_format_2_check_backup(ets_job *job, uint32_t saved)
{
    const ets_old_image stored = {ets_old_image_source(job), job, saved, read_as_stored};

    if (job->state.notes[ETS_NOTE_BACKUP_LINK].number != ets_min(saved, stored.source.limit)) {
        return ETS_ERR_BACKUP; /* it was given up */
    }
    ETS_TRY(check_digest(job, saved));
    return ets_backup_gate(&stored, ETS_FOR_RESTORE);
}

ets_status ets_format_2_restore(ets_job *job)
{
    plain_backup self;

    open_backup(&self, job, UINT32_MAX);
    const ets_status status = ets_backup_restore(job, &self.old);
    ets_wipe(&self, sizeof self);
    return status;
}
