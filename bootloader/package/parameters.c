/* What only a format 2 manifest can say: its dependencies, and the anchors that it adds. */
#include <string.h>

#include "crypto/keccak.h"
#include "package/grammar.h"

#define KEY_SIZE_MAX 2592U

static void read_dependencies(ets_reader *reader, ets_fields *fields)
{
    const uint32_t end = ets_enter(reader);

    ets_require(reader, fields->target != ETS_BOOTLOADER_TARGET);
    do {
        struct {
            uint32_t image;
            ets_version least;
        } entry = {0};

        ets_read_raw(reader, &entry, sizeof entry);
        if (ets_require(reader, entry.image < ETS_IMAGES_MAX && entry.image != fields->target &&
                                    fields->needs.images >> entry.image == 0)) {
            fields->needs.images |= 1U << entry.image;
            if (ETS_IMAGES > 1 && entry.image < ETS_IMAGES) {
                fields->needs.least[entry.image] = entry.least;
            }
        }
    } while (reader->status == ETS_OK && reader->position < end);
    ets_leave(reader, end);
}

/* The key is only hashed here. It is taken from the journal's copy when the release is confirmed.
 */
static void read_new_anchor(ets_reader *reader, ets_manifest *manifest)
{
    ets_new_anchor *anchor = &manifest->new_anchors[manifest->new_anchor_count++];
    uint8_t key[KEY_SIZE_MAX];
    uint8_t kid[ETS_KID_SIZE];

    ets_read_raw(reader, anchor, sizeof *anchor);
    if (!ets_require(reader, anchor->key_size >= 1 && anchor->key_size <= sizeof key)) {
        return;
    }
    ets_read_raw(reader, key, anchor->key_size);
    ets_sha3_256(kid, key, anchor->key_size);
    ets_require(reader, memcmp(kid, anchor->kid, sizeof kid) == 0);
    for (const ets_new_anchor *earlier = manifest->new_anchors; earlier < anchor; earlier++) {
        ets_require(reader, memcmp(earlier->kid, kid, sizeof kid) != 0);
    }
}

static void read_new_anchors(ets_reader *reader, ets_package *package)
{
    ets_manifest *manifest = &package->manifest;
    const uint32_t end = ets_enter(reader);

    manifest->new_anchors_at = reader->position - ets_body_end(&package->fields.shape);
    do {
        read_new_anchor(reader, manifest);
    } while (manifest->new_anchor_count < ETS_NEW_ANCHORS_MAX && reader->status == ETS_OK &&
             reader->position < end);
    ets_leave(reader, end);
}

void ets_read_later_parameters(ets_reader *reader, ets_package *package, uint32_t count)
{
    const ets_manifest *manifest = &package->manifest;

    for (int32_t last = BASE_DIGEST; count != 0 && reader->status == ETS_OK; count--) {
        const int32_t label = ets_read_int(reader);

        if (!ets_require(reader, label < last)) {
            break;
        }
        if (label == DEPENDENCIES) {
            read_dependencies(reader, &package->fields);
        } else if (ETS_ADD_TRUST && label == NEW_ANCHORS) {
            read_new_anchors(reader, package);
        } else {
            reader->status = ETS_ERR_TOO_NEW;
        }
        last = label;
    }
    ets_require(reader, package->fields.target == 0 ||
                            (manifest->revocations | manifest->new_anchor_count) == 0);
}
