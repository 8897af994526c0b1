#include "install/stage.h"

#include <string.h>

#include "payload/patch.h"
#include "payload/stream.h"
#include "payload/veil.h"

#define PIECE_SIZE ETS_COPY_SIZE
#define PATCH_PIECE_SIZE 512U

typedef struct {
    ets_source source;
    ets_stream_reader reader;
    uint32_t piece[PATCH_PIECE_SIZE / 4];
} patch_source;

typedef struct {
    ets_source source;
    uint32_t bytes[PIECE_SIZE / 4];
} piece_source;

typedef struct {
    ets_veil veil;
    piece_source out; /* lies between the veil and what that hides */
    struct {
        patch_source in;
        ets_patch decoder;
        ets_stream_writer writer;
        ets_sha256 image_hash;
    } secret;
} staging;

static ets_status read_patch(const ets_source *source, uint32_t offset, uint8_t *out, size_t size)
{
    return ets_stream_read(&((patch_source *)source)->reader, ETS_HEADER_SIZE + offset, out, size);
}

static ets_status read_piece(const ets_source *source, uint32_t offset, uint8_t *out, size_t size)
{
    ETS_RECHECK(offset + size <= source->limit, true); /* only sealing moves that */
    memcpy(out, (const uint8_t *)((const piece_source *)source)->bytes + offset % PIECE_SIZE, size);
    return ETS_OK;
}

static void open_patch(patch_source *in, ets_job *job)
{
    const ets_fields *fields = &job->update.findings.fields;
    ets_chain *chain = &in->reader.chain;

    in->source = (ets_source){read_patch, fields->shape.body};
    in->reader.shape = &fields->shape;
    in->reader.piece = (uint8_t *)in->piece;
    chain->area = job->slots.secondary;
    chain->base = ets_slots_update_offset(job->slots);
    chain->total = chain->end.number = ets_body_end(&fields->shape);
    memcpy(chain->end.value, fields->payload.stored_digest, sizeof chain->end.value);
    chain->links = &job->links;
    ets_links_reset(&job->links, sizeof in->piece, 0);
    ets_keystream_open(&in->reader.keystream, &job->vault, ETS_KEY_CONTENT, ETS_KEYS_TO_READ,
                       fields->header.payload);
}

/* Makes bytes `from` to `to` of the image: its header, zeros, and then what the patch gives. */
static ets_status decode(staging *self, const ets_fields *fields, uint32_t from, uint32_t to)
{
    /* Should a fault have pointed the writer elsewhere, `self->out` gets nothing plain. */
    uint8_t *out = self->secret.writer.piece;
    const ets_header header = ets_installed_header(fields);
    const uint32_t head = from == 0 ? sizeof header : 0;
    const uint32_t body = ets_max(from, fields->image_header_size);

    memcpy(out, &header, head); /* now, while a faulty read finds no plain firmware */
    if (body < to) {
        ETS_RECHECK(to - body <= PIECE_SIZE, true); /* or plain firmware lands outside the piece */
        ETS_TRY(ets_patch_read(&self->secret.decoder, &out[body - from], to - body));
    }
    /* The header and its padding are not encrypted, so no fault may leave firmware there. */
    if (from < fields->image_header_size) {
        memset(&out[head], 0, ets_min(fields->image_header_size - from, PIECE_SIZE) - head);
        ETS_RECHECK(memcmp(out, &header, head), 0);
    }
    ets_sha256_update(&self->secret.image_hash, out, to - from);
    return ETS_OK;
}

static ets_status write_image(staging *self, const ets_job *job, uint32_t base)
{
    const ets_fields *fields = &job->update.findings.fields;
    const ets_shape shape = ets_installed_shape(fields);
    const ets_shape shape_again = ets_installed_shape(&job->update.findings.fields);

    ETS_TRY(ets_flash_erase(job->slots.secondary, base, base + fields->image_size));
    for (uint32_t from = 0; from < fields->image_size; from += PIECE_SIZE) {
        const uint32_t to = ets_min(from + PIECE_SIZE, fields->image_size);

        ETS_TRY(decode(self, fields, from, to));
        ETS_TRY(ets_stream_seal(&self->secret.writer, &shape, &shape_again, from, to - from));
        self->out.source.limit = self->secret.writer.link.number;
        /* With two wrong shapes, both keystreams would pass the body by. */
        ETS_RECHECK(ets_body_end(&shape_again), fields->image_size);

        /* No second try: that could put this keystream over what a fault had changed. */
        ets_veil_toggle(&self->veil, &self->secret, sizeof self->secret);
        ETS_TRY(ets_flash_copy(job->slots.secondary, base, &self->out.source, from, to));
        ets_veil_toggle(&self->veil, &self->secret, sizeof self->secret);
    }
    return ets_patch_finish(&self->secret.decoder);
}

static ets_status run(staging *self, ets_job *job, ets_note *staged)
{
    const ets_fields *fields = &job->update.findings.fields;
    const ets_shape *running = &job->primary.findings.fields.shape;
    const ets_flash_source base = ets_flash_source_at(job->slots.primary, running->header,
                                                      fields->payload.has_base ? running->body : 0);
    const uint32_t offset = ets_slots_staging_offset(job->slots, ets_package_size(&fields->shape));

    ETS_TRY(ets_veil_make(&self->veil));
    self->out.source.read = read_piece;
    open_patch(&self->secret.in, job);
    ets_stream_writer_open(&self->secret.writer, &job->vault, ETS_STAGED_STREAM, fields->image_size,
                           self->out.bytes);
    ets_sha256_init(&self->secret.image_hash);
    ETS_TRY(ets_patch_open(&self->secret.decoder, &self->secret.in.source, &base.source,
                           fields->image_size - fields->image_header_size));
    ETS_TRY(write_image(self, job, offset));

    ets_sha256_final(&self->secret.image_hash, (uint8_t *)self->out.bytes);
    if (!ets_equal(self->out.bytes, fields->image_digest, ETS_SHA256_SIZE)) {
        return ETS_ERR_PATCH;
    }
    *staged = self->secret.writer.link;
    staged->number = offset;
    return ETS_OK;
}

ets_status ets_stage(ets_job *job, ets_note *staged)
{
    staging self;

    _Static_assert(sizeof self.secret % 8 == 0, "as the veil needs");
    memset(&self, 0, sizeof self);
    const ets_status status = run(&self, job, staged);
    ets_wipe(&self, sizeof self);
    return status;
}
