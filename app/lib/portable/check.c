/* What an application can learn of a package before it asks for the install. */
#include <string.h>

#include "gate/gate.h"
#include "gate/suits.h"
#include "store/flash.h"
#include "target.h"

typedef struct {
    uint32_t target;
    ets_target_state state;
    ets_package package;
    bool base_known; /* the running image's digest is worked out once, and only if a delta asks */
    uint8_t base_digest[ETS_SHA256_SIZE];
} preview;

static ets_status check_envelope(preview *self, uint32_t target, const ets_source *source,
                                 ets_release *release)
{
    ets_findings findings;
    const ets_fields *fields = &findings.fields;

    self->target = target;
    self->base_known = false;
    memset(release, 0, sizeof *release);
    ETS_TRY(ets_target_foresee(&self->state, target, &self->package));
    const ets_status status = ets_gate_preview(&findings, &self->package, source, &self->state.own);
    release->version = fields->header.version;
    ETS_TRY(status);
    release->sequence = fields->sequence;
    release->size = ets_package_size(&fields->shape);
    memcpy(release->image_digest, fields->image_digest, sizeof release->image_digest);
    memcpy(release->stored_digest, fields->payload.stored_digest, sizeof release->stored_digest);
    if (ETS_FORMAT_2 && fields->target != target) {
        return ETS_ERR_TARGET;
    }
    return ETS_FORMAT_2 && fields->needs.images >> ETS_IMAGES != 0 ? ETS_ERR_DEPENDENCY : ETS_OK;
}

static ets_status find_base(preview *self, ets_slots slots)
{
    ets_header header;

    ETS_TRY(ets_flash_read(slots.primary, 0, &header, sizeof header));
    if ((uint64_t)header.header_size + header.body_size > ets_slots_limit(slots)) {
        return ETS_ERR_BASE;
    }
    ETS_TRY(ets_base_digest(self->base_digest, slots,
                            &(ets_shape){header.header_size, header.body_size, 0}));
    self->base_known = true;
    return ETS_OK;
}

static ets_status check_payload(preview *self, const ets_payload *payload)
{
    const ets_fields *fields = &self->package.fields;
    const ets_slots slots = ETS_SLOTS_OF(ets_image_of(self->target));

    if (payload->stored_size == 0) {
        return ETS_ERR_DIGEST; /* as the bootloader finds, with no stored digest to match */
    }
    if ((uint64_t)payload->stored_size + fields->shape.tlvs > ets_slots_limit(slots)) {
        return ETS_ERR_TOO_LARGE;
    }
    ETS_TRY(ets_check_payload(&self->state.own, fields, payload, slots));
    if (!ETS_DELTAS || !payload->has_base) {
        return ETS_OK;
    }
    ETS_TRY(self->base_known ? ETS_OK : find_base(self, slots));
    return ets_check_base(payload, self->base_digest);
}

/* Gives the size of the header and the payload too. */
static ets_status check_package(uint32_t target, const ets_source *source, ets_release *release,
                                uint32_t *size)
{
    preview self;

    ETS_TRY(check_envelope(&self, target, source, release));
    *size = self.package.fields.payload.stored_size;
    return check_payload(&self, &self.package.fields.payload);
}

ets_status ets_check_update(const ets_source *package, ets_release *release)
{
    uint32_t size;

    return check_package(0, package, release, &size);
}

static void choose(ets_payload_choice *choice, const ets_fields *fields, const ets_payload *payload,
                   uint32_t number)
{
    ets_header header = ets_installed_header(fields);

    if (number != 0) {
        header.payload = number;
        header.header_size = ETS_HEADER_SIZE;
        header.body_size = payload->stored_size - ETS_HEADER_SIZE;
    }
    choice->stored_size = payload->stored_size;
    memcpy(choice->header, &header, sizeof header);
    memcpy(choice->stored_digest, payload->stored_digest, sizeof choice->stored_digest);
}

ets_status ets_choose_payload_of(uint32_t target, const ets_source *source, ets_release *release,
                                 ets_payload_choice *smallest, ets_payload_choice *full)
{
    preview self;
    const ets_fields *fields = &self.package.fields;
    ets_status status = ETS_ERR_PAYLOAD;

    smallest->stored_size = full->stored_size = 0;
    ETS_TRY(check_envelope(&self, target, source, release));
    for (uint32_t number = 0; number <= (ets_is_format_2(fields) ? ETS_PATCHES_MAX : 0); number++) {
        const ets_payload *payload =
            ets_is_format_2(fields) ? &self.package.manifest.payloads[number] : &fields->payload;

        if (payload->stored_size == 0 ||
            (smallest->stored_size != 0 && payload->stored_size >= smallest->stored_size)) {
            continue;
        }
        status = check_payload(&self, payload);
        if (status == ETS_OK) {
            choose(smallest, fields, payload, number);
        }
        if (number == 0) {
            *full = *smallest;
        }
    }
    return smallest->stored_size != 0 ? ETS_OK : status;
}

ets_status ets_choose_payload(const ets_source *source, ets_release *release,
                              ets_payload_choice *smallest, ets_payload_choice *full)
{
    return ets_choose_payload_of(0, source, release, smallest, full);
}

ets_status ets_check_stored_update_of(uint32_t target, uint32_t size, ets_release *release)
{
    ets_flash_source stored = ets_flash_source_at(ETS_SLOTS_OF(ets_image_of(target)).secondary,
                                                  ets_update_offset_of(target),
                                                  ets_min(size, ets_update_limit_of(target)));
    uint32_t stored_size = 0;
    uint8_t digest[ETS_SHA256_SIZE];

    ETS_TRY(check_package(target, &stored.source, release, &stored_size));
    stored.source.limit = stored_size;
    ETS_TRY(ets_source_digest(digest, &stored.source));
    return memcmp(digest, release->stored_digest, sizeof digest) == 0 ? ETS_OK : ETS_ERR_DIGEST;
}

ets_status ets_check_stored_update(uint32_t size, ets_release *release)
{
    return ets_check_stored_update_of(0, size, release);
}

bool ets_error_is_foreseeable(ets_status error)
{
    switch (error) {
    case ETS_ERR_NO_PACKAGE:
    case ETS_ERR_TOO_NEW:
    case ETS_ERR_HEADER:
    case ETS_ERR_TLV:
    case ETS_ERR_ENVELOPE:
    case ETS_ERR_MANIFEST:
    case ETS_ERR_TOO_LARGE:
    case ETS_ERR_SIGNATURE:
    case ETS_ERR_UNTRUSTED:
    case ETS_ERR_POLICY:
    case ETS_ERR_REVOCATION:
    case ETS_ERR_VENDOR:
    case ETS_ERR_CLASS:
    case ETS_ERR_ROLLBACK:
    case ETS_ERR_DIGEST:
    case ETS_ERR_NOT_ENCRYPTED:
    case ETS_ERR_RECIPIENT:
    case ETS_ERR_FLEET_PROOF:
    case ETS_ERR_BASE:
    case ETS_ERR_TARGET:
    case ETS_ERR_DEPENDENCY:
    case ETS_ERR_NEW_ANCHOR:
    case ETS_ERR_NOT_ROOT:
        return true;
    default:
        return false;
    }
}

ets_version ets_header_version(const uint8_t header[32])
{
    ets_header fields;

    memcpy(&fields, header, sizeof fields);
    return fields.version;
}
