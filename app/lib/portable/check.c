/* What an application can learn of a package before it asks for the install. */
#include <string.h>

#include "ets/app.h"
#include "gate/gate.h"
#include "gate/suits.h"
#include "store/flash.h"
#include "store/state.h"

/* A confirmation is committed at the next boot, before any update is looked at. Until then the
 * running image's marks and revocations are not in the state area. */
static ets_status load_history(ets_state *state, ets_package *scratch)
{
    ETS_TRY(ets_state_load(state));
    if (state->last.phase != ETS_PHASE_TRIAL) {
        return ETS_OK;
    }
    const ets_state_source copy = ets_state_copy(state);
    ets_findings running;

    ETS_TRY(ets_gate_preview(&running, scratch, &copy.source, state));
    ets_history_add(&state->history, running.fields.sequence, running.standing.signers,
                    running.standing.revokes);
    return ETS_OK;
}

static ets_status check_envelope(const ets_source *source, ets_release *release,
                                 ets_package *package)
{
    ets_state state;
    ets_findings findings;
    const ets_fields *fields = &findings.fields;

    memset(release, 0, sizeof *release);
    ETS_TRY(load_history(&state, package));
    const ets_status status = ets_gate_preview(&findings, package, source, &state);
    release->version = fields->header.version;
    ETS_TRY(status);
    release->sequence = fields->sequence;
    release->size = ets_package_size(&fields->shape);
    memcpy(release->image_digest, fields->image_digest, sizeof release->image_digest);
    memcpy(release->stored_digest, fields->payload.stored_digest, sizeof release->stored_digest);
    return ETS_OK;
}

/* What names the running image as a base. It is worked out once, and only if a delta asks. */
typedef struct {
    bool known;
    uint8_t digest[ETS_SHA256_SIZE];
} running_base;

static ets_status check_base(const ets_payload *payload, running_base *base)
{
    if (!base->known) {
        ets_header header;

        ETS_TRY(ets_flash_read(ETS_AREA_PRIMARY, 0, &header, sizeof header));
        if ((uint64_t)header.header_size + header.body_size > ets_update_limit()) {
            return ETS_ERR_BASE;
        }
        ETS_TRY(ets_base_digest(base->digest, ETS_APPLICATION_SLOTS,
                                &(ets_shape){header.header_size, header.body_size, 0}));
        base->known = true;
    }
    return ets_check_base(payload, base->digest);
}

static ets_status check_payload(const ets_fields *fields, const ets_payload *payload,
                                running_base *base)
{
    if (payload->stored_size == 0) {
        return ETS_ERR_DIGEST; /* as the bootloader finds, with no stored digest to match */
    }
    ETS_TRY(ets_check_payload(fields, payload, ETS_APPLICATION_SLOTS));
    if ((uint64_t)payload->stored_size + fields->shape.tlvs > ets_update_limit()) {
        return ETS_ERR_TOO_LARGE;
    }
    return ETS_DELTAS && payload->has_base ? check_base(payload, base) : ETS_OK;
}

/* Gives the size of the header and the payload too. */
static ets_status check_package(const ets_source *source, ets_release *release, uint32_t *size)
{
    ets_package package;
    running_base base = {0};

    ETS_TRY(check_envelope(source, release, &package));
    *size = package.fields.payload.stored_size;
    return check_payload(&package.fields, &package.fields.payload, &base);
}

ets_status ets_check_update(const ets_source *package, ets_release *release)
{
    uint32_t size;

    return check_package(package, release, &size);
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

ets_status ets_choose_payload(const ets_source *source, ets_release *release,
                              ets_payload_choice *smallest, ets_payload_choice *full)
{
    ets_package package;
    const ets_fields *fields = &package.fields;
    running_base base = {0};
    ets_status status = ETS_ERR_PAYLOAD;

    smallest->stored_size = full->stored_size = 0;
    ETS_TRY(check_envelope(source, release, &package));
    for (uint32_t number = 0; number <= (ets_is_format_2(fields) ? ETS_PATCHES_MAX : 0); number++) {
        const ets_payload *payload =
            ets_is_format_2(fields) ? &package.manifest.payloads[number] : &fields->payload;

        if (payload->stored_size == 0 ||
            (smallest->stored_size != 0 && payload->stored_size >= smallest->stored_size)) {
            continue;
        }
        status = check_payload(fields, payload, &base);
        if (status == ETS_OK) {
            choose(smallest, fields, payload, number);
        }
        if (number == 0) {
            *full = *smallest;
        }
    }
    return smallest->stored_size != 0 ? ETS_OK : status;
}

ets_status ets_check_stored_update(uint32_t size, ets_release *release)
{
    const ets_flash_source stored = ets_flash_source_at(ETS_AREA_SECONDARY, ets_update_offset(),
                                                        ets_min(size, ets_update_limit()));
    uint32_t stored_size = 0;
    ets_sha256 hash;
    uint8_t digest[ETS_SHA256_SIZE];

    ETS_TRY(check_package(&stored.source, release, &stored_size));
    ets_sha256_init(&hash);
    ETS_TRY(ets_source_hash(&hash, &stored.source, 0, stored_size));
    ets_sha256_final(&hash, digest);
    return memcmp(digest, release->stored_digest, sizeof digest) == 0 ? ETS_OK : ETS_ERR_DIGEST;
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
        return true;
    default:
        return false;
    }
}

bool ets_is_running(const uint8_t image_digest[32])
{
    const ets_flash_source primary = ets_flash_source_at(ETS_AREA_PRIMARY, 0, ets_update_limit());
    uint8_t stated[ETS_SHA256_SIZE];

    return ets_package_stated_digest(stated, &primary.source) == ETS_OK &&
           memcmp(stated, image_digest, sizeof stated) == 0;
}

ets_version ets_header_version(const uint8_t header[32])
{
    ets_header fields;

    memcpy(&fields, header, sizeof fields);
    return fields.version;
}
