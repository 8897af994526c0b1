#include "index.h"

#include <string.h>

#include "remote.h"

#define SHARED_MAX 0x7fffffffU
#define RANKS 0x80000000U
#define BUCKETS_MAX 0x400000U

#define OFFER_SIZE 88U
/* In version 2, an entry has these bytes before and after its offer, and perhaps more. */
#define KIND_SIZE 6U
#define EXTENSION_SIZE 18U
#define ENTRY_SIZE (KIND_SIZE + OFFER_SIZE + EXTENSION_SIZE)
#define ENTRY_SIZE_MAX 1024U
#define ENTRIES_MAX 64U

/* `extension` is NULL in version 1. */
static ets_http_result add_offer(ets_index *index, const uint8_t bytes[OFFER_SIZE],
                                 const uint8_t *extension)
{
    if (index->count == ETS_INDEX_OFFERS_MAX) {
        return ETS_HTTP_BAD;
    }
    ets_pull_offer *offer = &index->offers[index->count];
    memset(offer, 0, sizeof *offer);
    memcpy(offer->id, bytes, sizeof offer->id);
    memcpy(offer->header, bytes + 16, sizeof offer->header);
    memcpy(offer->image_digest, bytes + 48, sizeof offer->image_digest);
    offer->shared_size = ets_little_endian(bytes + 80, 4);
    offer->record_size = ets_little_endian(bytes + 84, 4);
    index->bounds[index->count] = RANKS;
    if (extension != NULL) {
        offer->patches = (uint16_t)ets_little_endian(extension, 2);
        index->bounds[index->count] = ets_little_endian(extension + 2, 4);
        offer->buckets = ets_little_endian(extension + 6, 4);
        offer->bucket_slots = extension[10];
    }
    index->count++;
    const bool sound = offer->shared_size > ETS_PULL_HEADER_SIZE &&
                       offer->shared_size <= SHARED_MAX &&
                       offer->record_size <= ETS_PULL_RECORD_MAX && offer->buckets <= BUCKETS_MAX;
    return sound ? ETS_HTTP_OK : ETS_HTTP_BAD;
}

static ets_http_result read_offer(ets_remote *file, ets_index *index)
{
    uint8_t bytes[OFFER_SIZE];
    const ets_http_result result = ets_remote_read(file, bytes, sizeof bytes);
    return result == ETS_HTTP_OK ? add_offer(index, bytes, NULL) : result;
}

static ets_http_result read_entry(ets_remote *file, ets_index *index)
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
    /* It needs nothing more of a client, is for the application, and belongs to no set. */
    const bool known = ets_little_endian(bytes + 2, 4) == 0;
    if (result != ETS_HTTP_OK || !known) {
        return result;
    }
    return add_offer(index, bytes + KIND_SIZE, bytes + KIND_SIZE + OFFER_SIZE);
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
    if (result == ETS_HTTP_OK && entries > (version == 1 ? ETS_INDEX_OFFERS_MAX : ENTRIES_MAX)) {
        return ETS_HTTP_BAD;
    }
    for (uint32_t i = 0; i < entries && result == ETS_HTTP_OK; i++) {
        result = version == 1 ? read_offer(&file, index) : read_entry(&file, index);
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

bool ets_index_reaches(const ets_index *index, uint32_t offer, const uint8_t kid[32])
{
    const uint32_t mixed =
        ets_little_endian(kid + 28, 4) ^ ets_little_endian(index->offers[offer].id, 4);
    return mixed >> 1 < index->bounds[offer];
}
