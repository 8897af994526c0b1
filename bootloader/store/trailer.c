#include "store/trailer.h"

#include <string.h>

#include "store/flash.h"
#include "store/slots.h"

#define MAGIC_SIZE 16U
#define ALIGNMENT_MIN 8U

/* A field as it is when set: whole writes, of which `size` bytes at `start` have a meaning. */
typedef struct {
    _Alignas(4) uint8_t bytes[ETS_WRITE_SIZE_MAX];
    uint32_t offset;
    uint32_t written;
    uint32_t start;
    uint32_t size;
} field_image;

static field_image image_of(ets_area slot, ets_trailer_field field)
{
    static const uint8_t narrow_magic[MAGIC_SIZE] = {0x77, 0xc2, 0x95, 0xf3, 0x60, 0xd2,
                                                     0xef, 0x7f, 0x35, 0x52, 0x50, 0x0f,
                                                     0x2c, 0xb6, 0x79, 0x80};
    /* Its first byte is the alignment. */
    static const uint8_t wide_magic[MAGIC_SIZE] = {0x00, 0x00, 0x2d, 0xe1, 0x5d, 0x29, 0x41, 0x0b,
                                                   0x8d, 0x77, 0x67, 0x9c, 0x11, 0x0f, 0x1f, 0x8a};
    const ets_geometry *geometry = ets_port_geometry();
    const uint32_t alignment = ets_max(ALIGNMENT_MIN, geometry->write_size);
    const uint32_t magic_room = ets_max(MAGIC_SIZE, alignment);
    field_image image = {.offset = ets_extent_of(slot)->size - magic_room - field * alignment};

    memset(image.bytes, (int)geometry->erased_value, sizeof image.bytes);
    if (field != ETS_TRAILER_MAGIC) {
        image.written = geometry->write_size;
        image.size = 1;
        image.bytes[0] = 1;
        return image;
    }
    image.written = magic_room;
    image.start = magic_room - MAGIC_SIZE;
    image.size = MAGIC_SIZE;
    if (alignment == ALIGNMENT_MIN) {
        memcpy(&image.bytes[image.start], narrow_magic, MAGIC_SIZE);
    } else {
        memcpy(&image.bytes[image.start], wide_magic, MAGIC_SIZE);
        image.bytes[image.start] = (uint8_t)alignment;
    }
    return image;
}

ets_field_state ets_trailer_get(ets_area slot, ets_trailer_field field)
{
    const field_image image = image_of(slot, field);
    uint8_t stored[MAGIC_SIZE];
    const ets_status status = ets_flash_read(slot, image.offset + image.start, stored, image.size);

    if (status != ETS_OK) {
        return ets_transient(status) ? ETS_FIELD_UNKNOWN : ETS_FIELD_DAMAGED;
    }
    if (memcmp(stored, &image.bytes[image.start], image.size) == 0) {
        return ETS_FIELD_SET;
    }
    return ets_flash_blank(stored, image.size) ? ETS_FIELD_BLANK : ETS_FIELD_DAMAGED;
}

ets_status ets_trailer_set(ets_area slot, ets_trailer_field field)
{
    const field_image image = image_of(slot, field);

    switch (ets_trailer_get(slot, field)) {
    case ETS_FIELD_SET:
        return ETS_OK;
    case ETS_FIELD_BLANK:
        return ets_flash_program(slot, image.offset, image.bytes, image.written);
    default:
        return ETS_ERR_FLASH;
    }
}

ets_status ets_trailer_clear_request(ets_area secondary)
{
    const uint32_t sector = ets_last_sector(secondary);
    ets_status status = ETS_ERR_FLASH;

    for (unsigned attempt = 0; attempt < ETS_ATTEMPTS && status != ETS_OK; attempt++) {
        status = ets_flash_erase(secondary, sector, sector + 1);
    }
    return status;
}
