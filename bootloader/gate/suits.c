#include "gate/suits.h"

#include <string.h>

#include "store/flash.h"

#define PATCH_CODING 1U /* docs/patch-format.md */

/* The staged image stays out of the last sector, whose erase would withdraw the request. */
static bool patch_fits(const ets_fields *fields, const ets_payload *payload, ets_slots slots)
{
    const uint32_t room = ets_slots_limit(slots);
    const uint32_t tlvs = fields->shape.tlvs;

    return (uint64_t)ets_max(fields->image_size, payload->stored_size) + tlvs <= room &&
           ets_slots_staging_offset(slots, payload->stored_size + tlvs) + fields->image_size <=
               ets_last_sector(slots.secondary);
}

uint32_t ets_bootloader_copies_offset(const ets_fields *fields, const ets_payload *payload,
                                      ets_slots slots)
{
    const uint32_t staged = payload->coding != 0 ? fields->image_size : 0;

    return ets_slots_staging_offset(slots, payload->stored_size + fields->shape.tlvs) +
           ets_round_up(staged, ets_slots_stride(slots));
}

uint32_t ets_bootloader_copy_room(ets_slots slots)
{
    return ets_round_up(ets_extent_of(ETS_AREA_BOOTLOADER)->size, ets_slots_stride(slots));
}

static bool bootloader_fits(const ets_fields *fields, const ets_payload *payload, ets_slots slots)
{
    return fields->image_size - fields->image_header_size <=
               ets_extent_of(ETS_AREA_BOOTLOADER)->size &&
           ets_bootloader_copies_offset(fields, payload, slots) +
                   2 * ets_bootloader_copy_room(slots) <=
               ets_last_sector(slots.secondary);
}

ets_status ets_check_payload(const ets_state *state, const ets_fields *fields,
                             const ets_payload *payload, ets_slots slots)
{
    if (!ETS_FORMAT_1 && !ets_is_format_2(fields)) {
        return ETS_ERR_FORMAT;
    }
    if (ETS_FORMAT_2 && payload->coding != 0) {
        if (!ETS_DELTAS || payload->coding != PATCH_CODING) {
            return ETS_ERR_PAYLOAD;
        }
        if (!patch_fits(fields, payload, slots)) {
            return ETS_ERR_TOO_LARGE;
        }
    }
    if (ets_is_bootloader(fields)) {
        if (!bootloader_fits(fields, payload, slots)) {
            return ETS_ERR_TOO_LARGE;
        }
        return payload->has_base ? ETS_ERR_BASE : ETS_OK;
    }
    return ets_state_room(state, fields) >= 0 ? ETS_OK : ETS_ERR_TOO_LARGE;
}

ets_status ets_base_digest(uint8_t digest[ETS_SHA256_SIZE], ets_slots slots,
                           const ets_shape *running)
{
    const ets_flash_source body =
        ets_flash_source_at(slots.primary, running->header, running->body);

    return ets_source_digest(digest, &body.source);
}

ets_status ets_check_base(const ets_payload *payload, const uint8_t digest[ETS_SHA256_SIZE])
{
    return !payload->has_base || memcmp(payload->base_digest, digest, ETS_SHA256_SIZE) == 0
               ? ETS_OK
               : ETS_ERR_BASE;
}
