#include "index.h"

#include <string.h>

#include "remote.h"
#include "site.h"

#define SHARED_MAX 0x7fffffffU
#define RANKS 0x80000000U
#define BUCKETS_MAX 0x400000U

#define OFFER_SIZE 88U
#define OFFERS_MAX 8U /* in version 1 */
/* In version 2, an entry has these bytes before and after its offer, and perhaps more. */
#define KIND_SIZE 6U
#define EXTENSION_SIZE 18U
#define ENTRY_SIZE (KIND_SIZE + OFFER_SIZE + EXTENSION_SIZE)
#define ENTRY_SIZE_MAX 1024U
#define ENTRIES_MAX 64U

static ets_index_entry parse_offer(const uint8_t bytes[OFFER_SIZE])
{
    ets_index_entry entry = {.bound = RANKS};
    ets_pull_offer *offer = &entry.offer;
    memcpy(offer->id, bytes, sizeof offer->id);
    memcpy(offer->header, bytes + 16, sizeof offer->header);
    memcpy(offer->image_digest, bytes + 48, sizeof offer->image_digest);
    offer->shared_size = ets_little_endian(bytes + 80, 4);
    offer->record_size = ets_little_endian(bytes + 84, 4);
    return entry;
}

static ets_index_entry parse_entry(const uint8_t bytes[ENTRY_SIZE])
{
    const uint8_t *extension = bytes + KIND_SIZE + OFFER_SIZE;
    ets_index_entry entry = parse_offer(bytes + KIND_SIZE);
    entry.offer.target = bytes[4];
    entry.set = bytes[5];
    entry.offer.patches = (uint16_t)ets_little_endian(extension, 2);
    entry.bound = ets_little_endian(extension + 2, 4);
    entry.offer.buckets = ets_little_endian(extension + 6, 4);
    entry.offer.bucket_slots = extension[10];
    return entry;
}

static ets_http_result add(ets_index *index, const ets_index_entry *entry)
{
    const ets_pull_offer *offer = &entry->offer;
    if (index->count == ETS_INDEX_OFFERS_MAX || offer->shared_size <= ETS_PULL_HEADER_SIZE ||
        offer->shared_size > SHARED_MAX || offer->record_size > ETS_PULL_RECORD_MAX ||
        offer->buckets > BUCKETS_MAX) {
        return ETS_HTTP_BAD;
    }
    index->entries[index->count++] = *entry;
    return ETS_HTTP_OK;
}

static ets_http_result read_offer(ets_remote *file, ets_index *index)
{
    uint8_t bytes[OFFER_SIZE];
    const ets_http_result result = ets_remote_read(file, bytes, sizeof bytes);
    if (result != ETS_HTTP_OK) {
        return result;
    }
    const ets_index_entry entry = parse_offer(bytes);
    return add(index, &entry);
}

static bool can_install(const ets_index_entry *entry)
{
    const uint32_t target = entry->offer.target;
    if (entry->set != 0) {
        return ETS_IMAGES > 1 && target < ETS_IMAGES && ets_site_format(entry->offer.header) == 2;
    }
    return target < ETS_IMAGES || (ETS_SELF_UPDATE && target == ETS_TARGET_BOOTLOADER);
}

/* Notes the set of an entry that it skips. */
static ets_http_result read_entry(ets_remote *file, ets_index *index, ets_set_list *skipped)
{
    uint8_t bytes[ENTRY_SIZE];
    ets_http_result result = ets_remote_read(file, bytes, sizeof bytes);
    if (result != ETS_HTTP_OK) {
        return result;
    }
    const uint32_t size = ets_little_endian(bytes, 2);
    if (size < ENTRY_SIZE || size > ENTRY_SIZE_MAX) {
        return ETS_HTTP_BAD;
    }
    result = ets_remote_read(file, NULL, size - ENTRY_SIZE);
    const uint32_t needs = ets_little_endian(bytes + 2, 2);
    const ets_index_entry entry = parse_entry(bytes);
    if (result == ETS_HTTP_OK && needs == 0 && can_install(&entry)) {
        return add(index, &entry);
    }
    ets_list_set(skipped, entry.set);
    return result;
}

static void drop_sets(ets_index *index, const ets_set_list *sets)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < index->count; i++) {
        const uint8_t set = index->entries[i].set;
        if (set == 0 || !ets_set_is_listed(sets, set)) {
            index->entries[kept++] = index->entries[i];
        }
    }
    index->count = kept;
}

/* `found` tells whether the server's answer began as an index does. */
static ets_http_result read_version(ets_http *http, uint32_t version, ets_index *index, bool *found)
{
    ets_remote file = {
        .http = http, .name = version == 1 ? "index.v1" : "index.v2", .end = ETS_HTTP_END_OF_FILE};
    uint8_t head[8];
    ets_http_result result = ets_remote_read(&file, head, sizeof head);
    *found = result == ETS_HTTP_OK && memcmp(head, "ETSP", 4) == 0;
    if (!*found) {
        return result == ETS_HTTP_OK ? ETS_HTTP_BAD : result;
    }
    const uint32_t stated = ets_little_endian(head + 4, 4);
    index->too_new = stated > version;
    index->count = 0;
    if (stated != version) {
        return index->too_new ? ETS_HTTP_OK : ETS_HTTP_BAD;
    }
    result = ets_remote_read(&file, head, 4);
    const uint32_t entries = ets_little_endian(head, 4);
    if (result == ETS_HTTP_OK && entries > (version == 1 ? OFFERS_MAX : ENTRIES_MAX)) {
        return ETS_HTTP_BAD;
    }
    ets_set_list skipped = {0};
    for (uint32_t i = 0; i < entries && result == ETS_HTTP_OK; i++) {
        result = version == 1 ? read_offer(&file, index) : read_entry(&file, index, &skipped);
    }
    if (ETS_IMAGES > 1) {
        drop_sets(index, &skipped);
    }
    return result;
}

ets_http_result ets_index_read(ets_http *http, ets_index *index)
{
    bool found;
    const ets_http_result result = read_version(http, 2, index, &found);
    /* Not only a 404 means that there is none: some servers answer any unknown name with a page.
     * But a server in trouble must not send us back to the older releases of index.v1. */
    const bool in_trouble = result == ETS_HTTP_LOST || ets_http_server_is_busy(http);
    return found || in_trouble ? result : read_version(http, 1, index, &found);
}

bool ets_index_reaches(const ets_index *index, const ets_index_entry *entry, const uint8_t kid[32])
{
    /* A set's first entry speaks for all of it. */
    if (ETS_IMAGES > 1 && entry->set != 0) {
        const uint32_t set = entry->set;
        for (entry = index->entries; entry->set != set; entry++) {
        }
    }
    const uint32_t mixed = ets_little_endian(kid + 28, 4) ^ ets_little_endian(entry->offer.id, 4);
    return mixed >> 1 < entry->bound;
}
