/* A swap in format 2. It reads only authenticated pieces, and with each step it notes a link: one
 * from which the rest of the update can be checked, and one that vouches for the backup so far. */
#include <string.h>

#include "install/backup.h"
#include "install/formats.h"

typedef struct swap swap;

typedef struct {
    ets_source source;
    swap *swap;
} swap_source;

/* Secret. */
struct swap {
    swap_source image;
    swap_source backup;
    ets_job *job;
    const ets_shape *to_save;
    ets_stream_reader reader;
    ets_stream_writer writer;
    uint32_t piece[ETS_CHUNK_SIZE / 4]; /* the reader and the writer take turns at it */
};

/* A swap consumes the update as it goes, so no piece may reach over the end of a step. */
void ets_format_2_reset_links(ets_job *job)
{
    const uint32_t sector_size = ets_extent_of(job->slots.primary)->sector_size;

    ets_links_reset(&job->links, ets_min(ETS_CHUNK_SIZE, sector_size), 0);
}

/* A bad piece does not stop the swap. The image then fails its digest, and is reverted from a
 * backup that is complete. */
static ets_status read_new(const ets_source *source, uint32_t offset, uint8_t *out, size_t size)
{
    swap *self = ((const swap_source *)source)->swap;
    const uint32_t end = self->reader.chain.total;

    if (offset < end) {
        ETS_TRY(ets_stream_read_anyway(&self->reader, offset, out,
                                       ets_min((uint32_t)size, end - offset)));
    }
    return ets_job_overlay(self->job, offset, out, size);
}

/* Leaves nothing secret in `self`, since the piece is about to be written. */
static ets_status encrypt_piece(swap *self, uint32_t offset, uint32_t size)
{
    const ets_job *job = self->job;
    ets_stream_writer *writer = &self->writer;

    ETS_TRY(ets_flash_read(job->slots.primary, offset, self->piece, size));
    /* The writer must seal this very piece, and the keystream must meet no other text. */
    ETS_TRY(ets_flash_compare(job->slots.primary, writer->link.number, writer->piece, size));
    ETS_TRY(ets_backup_recheck_shape(job, offset, self->piece, size));
    const ets_status status =
        ets_stream_seal(writer, self->to_save, &job->state.journal.old_shape, offset, size);

    ets_keystream_rest(&writer->keystream);
    ets_keystream_rest(&writer->again);
    return status;
}

static ets_status read_encrypted(const ets_source *source, uint32_t offset, uint8_t *out,
                                 size_t size)
{
    swap *self = ((const swap_source *)source)->swap;
    const uint32_t stride = ets_slots_stride(self->job->slots);
    const uint32_t piece_size = ets_min(ETS_CHUNK_SIZE, stride);
    const uint32_t place = offset & (piece_size - 1);

    if ((offset & (stride - 1)) == 0) { /* a step starts, or starts again */
        self->writer.link = self->job->state.notes[ETS_NOTE_BACKUP_LINK];
    }
    if (place == 0) {
        ETS_TRY(encrypt_piece(self, offset, ets_min(piece_size, self->writer.total - offset)));
    }
    memcpy(out, (const uint8_t *)self->piece + place, size);
    /* Only a piece that has been sealed moves the link. */
    return ets_recheck(self->writer.link.number,
                       ets_min(offset - place + piece_size, self->writer.total));
}

static void finish_step(const ets_source *image, uint32_t step)
{
    swap *self = ((const swap_source *)image)->swap;
    ets_chain *chain = &self->reader.chain;

    ets_stream_rest(&self->reader);
    if (step % 2 == 0) {
        ets_state_note(&self->job->state, ETS_NOTE_BACKUP_LINK, &self->writer.link);
    } else {
        chain->start = chain->reached;
        ets_state_note(&self->job->state, ETS_NOTE_UPDATE_LINK, &chain->start);
    }
}

void ets_format_2_open_image(ets_stream_reader *reader, ets_job *job, const ets_shape *shape,
                             const ets_note *staged)
{
    const bool is_staged = staged->number != 0;
    ets_chain *chain = &reader->chain;

    reader->shape = shape;
    chain->area = job->slots.secondary;
    chain->base = is_staged ? staged->number : ets_slots_update_offset(job->slots);
    chain->total = chain->end.number = ets_body_end(reader->shape);
    chain->links = &job->links;
    memcpy(chain->end.value,
           is_staged ? staged->value : job->update.findings.fields.payload.stored_digest,
           sizeof chain->end.value);
    ets_keystream_open(&reader->keystream, &job->vault, is_staged ? ETS_KEY_OWN : ETS_KEY_CONTENT,
                       ETS_KEYS_TO_READ, is_staged ? ETS_STAGED_STREAM : 0);
}

ets_status ets_format_2_swap(ets_job *job, ets_copy_plan *plan)
{
    swap self = {
        .image = {{read_new, ets_package_size(&job->state.journal.new_shape)}, &self},
        .job = job,
        .to_save = &plan->to_save,
        .reader.piece = (uint8_t *)self.piece,
    };

    ets_format_2_open_image(&self.reader, job, &job->state.journal.new_shape,
                            &job->state.notes[ETS_NOTE_STAGED]);
    self.reader.chain.start = self.reader.chain.reached = job->state.notes[ETS_NOTE_UPDATE_LINK];
    if (!ETS_OVERWRITE) {
        self.backup = (swap_source){{read_encrypted, UINT32_MAX}, &self};
        ets_stream_writer_open(&self.writer, &job->vault, ETS_BACKUP_STREAM,
                               ets_package_size(&job->state.journal.old_shape), self.piece);
    }
    plan->image = &self.image.source;
    plan->backup = &self.backup.source;
    plan->finish_step = finish_step;

    const ets_status status = ets_copy(job, plan);
    ets_wipe(&self, sizeof self);
    return status;
}
