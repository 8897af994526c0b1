/* The old bootloader's part, up to the reset. */
#include <string.h>

#include "ets/mailbox.h"
#include "gate/suits.h"
#include "install/formats.h"
#include "install/records.h"
#include "install/self_update.h"

/* The new bootloader's image, as the package or the staged image gives it. */
typedef struct {
    ets_source source;
    uint32_t skip;
    ets_stream_reader reader;
    uint32_t piece[ETS_CHUNK_SIZE / 4];
} new_bootloader;

static ets_status read_new(const ets_source *source, uint32_t offset, uint8_t *out, size_t size)
{
    new_bootloader *self = (new_bootloader *)source;

    return ets_stream_read(&self->reader, self->skip + offset, out, size);
}

static ets_status digest_of(uint8_t digest[ETS_SHA256_SIZE], ets_area area, uint32_t offset,
                            uint32_t size)
{
    const ets_flash_source source = ets_flash_source_at(area, offset, size);

    return ets_source_digest(digest, &source.source);
}

static ets_status write_copies(const ets_job *job, new_bootloader *image, ets_order *order)
{
    const ets_fields *fields = &job->update.findings.fields;
    const ets_area slot = job->slots.secondary;
    const uint32_t room = ets_bootloader_copy_room(job->slots);
    const uint32_t new_at = ets_bootloader_copies_offset(fields, &fields->payload, job->slots);
    const uint32_t old_at = new_at + room;
    const ets_flash_source old =
        ets_flash_source_at(ETS_AREA_BOOTLOADER, 0, ets_extent_of(ETS_AREA_BOOTLOADER)->size);

    ETS_TRY(ets_flash_erase(slot, new_at, old_at + room));
    ETS_TRY(ets_flash_copy(slot, old_at, &old.source, 0, old.source.limit));
    /* Only a bootloader's code is no secret. */
    ETS_RECHECK(job->update.findings.fields.target, ETS_BOOTLOADER_TARGET);
    image->skip = fields->shape.header;
    ETS_TRY(ets_flash_copy(slot, new_at, &image->source, 0, fields->shape.body));
    image->skip = 0;

    order->new_copy.address = ets_extent_of(slot)->address + new_at;
    order->new_copy.size = ets_round_up(fields->shape.body, ETS_WRITE_SIZE_MAX);
    order->old_copy.address = ets_extent_of(slot)->address + old_at;
    order->old_copy.size = old.source.limit;
    ETS_TRY(ets_source_digest(order->old_copy.digest, &old.source));
    return digest_of(order->new_copy.digest, slot, new_at, order->new_copy.size);
}

/* Stage 0 starts whatever the order names. So this goes by the finished order alone, and finds from
 * there the image that the gate passed. */
__attribute__((noinline)) static ets_status check_order(const ets_job *job, new_bootloader *image,
                                                        const ets_order *order)
{
    const ets_fields *fields = &job->update.findings.fields;
    const ets_area slot = job->slots.secondary;
    const uint32_t at = order->new_copy.address - ets_extent_of(slot)->address;
    const ets_flash_source body = ets_flash_source_at(slot, at, fields->shape.body);
    uint8_t digest[ETS_SHA256_SIZE];
    ets_sha256 hash;

    ETS_TRY(digest_of(digest, slot, at, ets_round_up(body.source.limit, ETS_WRITE_SIZE_MAX)));
    ETS_RECHECK(memcmp(digest, order->new_copy.digest, sizeof digest), 0);

    ets_sha256_init(&hash);
    ETS_TRY(ets_source_hash(&hash, &image->source, 0, fields->shape.header));
    ETS_TRY(ets_source_hash(&hash, &body.source, 0, body.source.limit));
    ets_sha256_final(&hash, digest);
    if (memcmp(digest, fields->image_digest, sizeof digest) != 0) {
        return ETS_ERR_DIGEST;
    }
    return ets_check_records(&body.source, &job->state);
}

static ets_status give_order(ets_job *job, new_bootloader *image)
{
    const ets_findings *findings = &job->update.findings;
    ets_order order = {
        .magic = ETS_ORDER_MAGIC,
        .format = ETS_ORDER_VERSION,
        .sequence = findings->fields.sequence,
        .version = findings->fields.header.version,
    };

    memcpy(order.manifest_digest, findings->manifest_digest, sizeof order.manifest_digest);
    ETS_TRY(ets_vault_check(&job->vault));
    ETS_TRY(write_copies(job, image, &order));
    ets_order_check(order.check, &order);
    ETS_TRY(check_order(job, image, &order));

    ETS_RECHECK(job->update.seal, ETS_SEAL(ETS_FOR_UPDATE));
    ETS_TRY(ets_flash_erase(ETS_AREA_MAILBOX, 0, 1));
    ETS_TRY(ets_flash_check_blank(ETS_AREA_MAILBOX, 0, ets_extent_of(ETS_AREA_MAILBOX)->size));
    ETS_TRY(ets_flash_program(ETS_AREA_MAILBOX, 0, &order, sizeof order));
    ETS_TRY(ets_set_flag(ETS_FLAG_ORDERED, ETS_OK));
    return ETS_ERR_UNFINISHED;
}

ets_status ets_self_update_order(ets_job *job, const ets_note *staged)
{
    new_bootloader image = {.source = {read_new, UINT32_MAX},
                            .reader.piece = (uint8_t *)image.piece};

    ets_format_2_open_image(&image.reader, job, &job->update.findings.fields.shape, staged);
    const ets_status status = give_order(job, &image);
    ets_wipe(&image, sizeof image);
    return status;
}
