/* libFuzzer target for the pull client's reading of a site, as a device with two images and a stage
 * 0. Besides memory safety, it checks that whatever the unsigned index says, a package is made of
 * the parts that docs/fleet-formats.md names.
 *
 * An input is a byte of options, a byte that limits each response, and then the index, which also
 * serves as every directory. The other files are made up, and have no end. */
#include <string.h>

#include "fuzz.h"
#include "index.h"
#include "site.h"

#define WINDOW 80U /* the bytes that are read around each seam of a package */

enum {
    NO_RANGE = 1,
    ONLY_VERSION_1 = 2,
    BY_PATCH = 4
};

static const uint8_t kid[32] = {0};
static const ets_payload_choice patch = {.stored_size = 100, .header = {[4] = 3}};

static struct {
    const uint8_t *index;
    size_t size;
    uint8_t options;
    uint32_t piece;
    uint8_t file; /* the letter that tells the open one */
    ets_http_range unread;
    uint8_t header[ETS_PULL_HEADER_SIZE]; /* of the shared file */
} server;

static uint8_t made_up(uint8_t file, uint32_t offset)
{
    return (uint8_t)((offset + file) * 0x9e3779b1U >> 24);
}

static uint8_t letter_of(const char *name)
{
    if (strstr(name, "index") != NULL || strstr(name, "directory") != NULL) {
        return 'i';
    }
    if (strstr(name, "package") != NULL) {
        return 's';
    }
    return strstr(name, "patch") != NULL ? 'p' : 'r';
}

ets_http_result ets_http_get(ets_http *http, const char *name, ets_http_range wanted,
                             ets_http_range *given)
{
    (void)http;
    check(wanted.start < wanted.end);
    if ((server.options & ONLY_VERSION_1) != 0 && strcmp(name, "index.v2") == 0) {
        return ETS_HTTP_MISSING;
    }
    server.file = letter_of(name);
    if ((server.options & NO_RANGE) != 0) {
        wanted = (ets_http_range){0, ETS_HTTP_END_OF_FILE};
    } else if (server.piece != 0 && wanted.end - wanted.start > server.piece) {
        wanted.end = wanted.start + server.piece;
    }
    server.unread = *given = wanted;
    return ETS_HTTP_OK;
}

ets_http_result ets_http_read(ets_http *http, uint8_t *out, size_t size)
{
    const uint32_t start = server.unread.start;

    (void)http;
    check(size <= server.unread.end - start);
    if (server.file == 'i' && start + size > server.size) {
        return ETS_HTTP_SHORT;
    }
    for (uint32_t i = 0; out != NULL && i < size; i++) {
        const uint32_t at = start + i;

        if (server.file == 'i') {
            out[i] = server.index[at];
        } else if (server.file != 'r' && at < ETS_PULL_HEADER_SIZE) {
            out[i] = (server.file == 's' ? server.header : patch.header)[at];
        } else {
            out[i] = made_up(server.file, at);
        }
    }
    server.unread.start += (uint32_t)size;
    return ETS_HTTP_OK;
}

bool ets_http_server_is_busy(const ets_http *http)
{
    (void)http;
    return false;
}

static uint8_t expected(const ets_site_package *package, const uint8_t *record, uint32_t offset)
{
    const uint32_t record_start = package->size - package->offer->record_size;

    if (offset < ETS_PULL_HEADER_SIZE) {
        return package->header[offset];
    }
    if (offset < package->payload_end) {
        return made_up(package->patch != 0 ? 'p' : 's', offset);
    }
    return offset < record_start
               ? made_up('s', package->offer->shared_size - (record_start - offset))
               : record[offset - record_start];
}

static void read_around(ets_site_package *package, const uint8_t *record, uint32_t seam)
{
    uint8_t bytes[WINDOW];
    const uint32_t start = seam > WINDOW / 2 ? seam - WINDOW / 2 : 0;
    const uint32_t size = package->size - start < WINDOW ? package->size - start : WINDOW;

    check(ets_site_read_package(package, start, bytes, size));
    for (uint32_t i = 0; i < size; i++) {
        check(bytes[i] == expected(package, record, start + i));
    }
}

static void read_release(ets_http *http, const ets_pull_offer *offer)
{
    static ets_pull_tail tail;
    static uint8_t record[ETS_PULL_RECORD_MAX];
    ets_site_package package = {.http = http, .offer = offer, .tail = &tail};

    if (offer->record_size != 0 && ets_site_read_record(http, offer, kid, &tail) != ETS_HTTP_OK) {
        return;
    }
    REACHED("a packed record", offer->record_size != 0 && offer->buckets != 0);
    memcpy(record, &tail.bytes[sizeof tail.bytes - offer->record_size], offer->record_size);
    tail.filled = 0;
    memcpy(server.header, offer->header, sizeof server.header);
    ets_site_select_shared(&package);
    check(package.size == offer->shared_size + offer->record_size);
    if ((server.options & BY_PATCH) != 0) {
        ets_site_select_patch(&package, &patch);
    }
    read_around(&package, record, 0);
    read_around(&package, record, package.payload_end);
    if (package.size - package.payload_end > sizeof tail.bytes) {
        REACHED("a patch with more TLVs than the tail holds", package.patch != 0);
        read_around(&package, record, package.size - ETS_PULL_TAIL_SIZE);
    }
    read_around(&package, record, package.size - offer->record_size);
    read_around(&package, record, package.payload_end);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static ets_http http;
    ets_index index;

    if (size < 2) {
        return 0;
    }
    server.options = data[0];
    server.piece = data[1];
    server.index = data + 2;
    server.size = size - 2;
    if (ets_index_read(&http, &index) != ETS_HTTP_OK) {
        return 0;
    }
    check(index.count <= ETS_INDEX_OFFERS_MAX);
    REACHED("a later index", index.too_new);
    for (uint32_t i = 0; i < index.count; i++) {
        const ets_index_entry *entry = &index.entries[i];
        const uint32_t target = entry->offer.target;

        check(target < ETS_IMAGES || (target == ETS_TARGET_BOOTLOADER && entry->set == 0));
        if (ets_index_reaches(&index, entry, kid)) {
            REACHED("a set's second member", entry->set != 0 && i > 0);
            read_release(&http, &entry->offer);
        }
    }
    return 0;
}
