#include "site.h"

#include <string.h>

#include "remote.h"

/* The longest is "releases/ID/KK/KID", in hexadecimal. */
#define NAME_SIZE (sizeof "releases//KK/" + 2 * 16 + 2 * 32)

/* Of a packed release. */
#define RECORDS_PER_FILE 4096U
#define BUCKET_HEAD_SIZE 4U
#define FINGERPRINT_OFFSET 4U
#define FINGERPRINT_SIZE 6U

/* Offsets in a package's header. */
#define HEADER_NUMBER 4U
#define HEADER_HEADER_SIZE 8U
#define HEADER_BODY_SIZE 12U
#define HEADER_FORMAT 28U

_Static_assert(ETS_PULL_TAIL_SIZE >= ETS_PULL_RECORD_MAX, "the tail must hold a record");

static uint32_t smaller(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

/* Writes the bytes in hexadecimal, then `after`, and returns the end. */
static char *put_hex(char *text, const uint8_t *bytes, size_t size, char after)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        *text++ = digits[bytes[i] >> 4];
        *text++ = digits[bytes[i] & 15];
    }
    *text++ = after;
    return text;
}

/* Returns the end, where it has put a zero. */
static char *put_text(char *text, const char *more)
{
    const size_t size = strlen(more);
    memcpy(text, more, size + 1);
    return text + size;
}

static void put_decimal(char *text, uint32_t number)
{
    for (uint32_t rest = number / 10; rest != 0; rest /= 10) {
        text++;
    }
    text[1] = '\0';
    do {
        *text-- = (char)('0' + number % 10);
        number /= 10;
    } while (number != 0);
}

static char *put_folder(char name[NAME_SIZE], const ets_pull_offer *offer)
{
    return put_hex(put_text(name, "releases/"), offer->id, sizeof offer->id, '/');
}

/* Finds the number of the device's record in a packed release. */
static ets_http_result look_up(ets_http *http, const ets_pull_offer *offer, const uint8_t kid[32],
                               uint32_t *number)
{
    const uint32_t mixed = ets_little_endian(kid, 4) ^ ets_little_endian(offer->id + 4, 4);
    const uint32_t size = BUCKET_HEAD_SIZE + offer->bucket_slots * FINGERPRINT_SIZE;
    const uint64_t start = (uint64_t)(mixed % offer->buckets) * size;
    if (start + size >= ETS_HTTP_END_OF_FILE) {
        return ETS_HTTP_BAD;
    }
    char name[NAME_SIZE];
    put_text(put_folder(name, offer), "directory");
    ets_remote file = {http, name, (uint32_t)start + size, .needs_range = true};
    uint8_t head[BUCKET_HEAD_SIZE];
    ets_http_result result = ets_remote_read_at(&file, (uint32_t)start, head, sizeof head);
    if (result == ETS_HTTP_OK && head[3] > offer->bucket_slots) {
        return ETS_HTTP_BAD;
    }
    bool found = false;
    /* To the bucket's end, so that the connection can be used again. */
    for (uint32_t slot = 0; slot < offer->bucket_slots && result == ETS_HTTP_OK; slot++) {
        uint8_t fingerprint[FINGERPRINT_SIZE];
        result = ets_remote_read(&file, fingerprint, sizeof fingerprint);
        if (result == ETS_HTTP_OK && slot < head[3] &&
            memcmp(fingerprint, kid + FINGERPRINT_OFFSET, sizeof fingerprint) == 0) {
            *number = ets_little_endian(head, 3) + slot;
            found = true;
        }
    }
    if (result != ETS_HTTP_OK) {
        return result == ETS_HTTP_MISSING ? ETS_HTTP_BAD : result;
    }
    return found ? ETS_HTTP_OK : ETS_HTTP_MISSING;
}

static ets_http_result read_packed_record(ets_http *http, const ets_pull_offer *offer,
                                          const uint8_t kid[32], uint8_t *record)
{
    uint32_t number = 0;
    ets_http_result result = look_up(http, offer, kid, &number);
    if (result != ETS_HTTP_OK) {
        return result;
    }
    char name[NAME_SIZE];
    put_decimal(put_text(put_folder(name, offer), "records-"), number / RECORDS_PER_FILE);
    const uint32_t start = number % RECORDS_PER_FILE * offer->record_size;
    ets_remote file = {http, name, start + offer->record_size, .needs_range = true};
    result = ets_remote_read_at(&file, start, record, offer->record_size);
    return result == ETS_HTTP_MISSING ? ETS_HTTP_BAD : result;
}

ets_http_result ets_site_read_record(ets_http *http, const ets_pull_offer *offer,
                                     const uint8_t kid[32], ets_pull_tail *tail)
{
    uint8_t *record = &tail->bytes[sizeof tail->bytes - offer->record_size];
    if (offer->buckets != 0) {
        return read_packed_record(http, offer, kid, record);
    }
    char name[NAME_SIZE];
    put_hex(put_hex(put_folder(name, offer), kid, 1, '/'), kid, 32, '\0');
    ets_remote file = {.http = http, .name = name, .end = ETS_HTTP_END_OF_FILE};
    return ets_remote_read(&file, record, offer->record_size);
}

uint32_t ets_site_format(const uint8_t header[ETS_PULL_HEADER_SIZE])
{
    return ets_little_endian(header + HEADER_FORMAT, 4);
}

uint32_t ets_site_payload_number(const uint8_t header[ETS_PULL_HEADER_SIZE])
{
    return ets_little_endian(header + HEADER_NUMBER, 4);
}

/* Where the shared file's TLV area starts. A header that puts it outside the file is left for the
 * envelope's check to refuse. */
static uint32_t shared_payload_end(const ets_pull_offer *offer)
{
    const uint64_t end = (uint64_t)ets_little_endian(offer->header + HEADER_HEADER_SIZE, 2) +
                         ets_little_endian(offer->header + HEADER_BODY_SIZE, 4);
    return end >= ETS_PULL_HEADER_SIZE && end < offer->shared_size ? (uint32_t)end
                                                                   : offer->shared_size;
}

/* With the record. */
static uint32_t tlv_size(const ets_pull_offer *offer)
{
    return offer->shared_size - shared_payload_end(offer) + offer->record_size;
}

/* How many of the package's last bytes the tail holds, once they have come. */
static uint32_t tail_size(const ets_pull_offer *offer)
{
    return smaller(tlv_size(offer), ETS_PULL_TAIL_SIZE);
}

/* Where those start in the shared file. */
static uint32_t tail_start(const ets_pull_offer *offer)
{
    return offer->shared_size + offer->record_size - tail_size(offer);
}

void ets_site_select_shared(ets_site_package *package)
{
    const ets_pull_offer *offer = package->offer;
    package->patch = 0;
    memcpy(package->header, offer->header, sizeof package->header);
    package->payload_end = shared_payload_end(offer);
    package->size = package->payload_end + tlv_size(offer);
}

void ets_site_select_patch(ets_site_package *package, const ets_payload_choice *patch)
{
    package->patch = ets_site_payload_number(patch->header);
    memcpy(package->header, patch->header, sizeof package->header);
    package->payload_end = patch->stored_size;
    package->size = package->payload_end + tlv_size(package->offer);
}

/* Reads from the file of this patch, or with 0 from the shared file. */
static bool fetch(ets_site_package *package, uint32_t patch, uint32_t offset, uint8_t *out,
                  uint32_t size)
{
    const ets_pull_offer *offer = package->offer;
    char name[NAME_SIZE];
    ets_remote file = {package->http, name, offer->shared_size, .header = offer->header};
    if (patch != 0) {
        put_decimal(put_text(put_folder(name, offer), "patch-"), patch);
        file.end = package->payload_end;
        file.header = package->header;
    } else {
        put_text(put_folder(name, offer), "package");
        /* We ask for nothing that the tail has. */
        const bool tail_is_whole = tail_start(offer) + package->tail->filled == offer->shared_size;
        file.end = tail_is_whole ? tail_start(offer) : offer->shared_size;
    }
    if (patch == package->open_patch) {
        file.unread = package->unread;
    }
    package->failure = ets_remote_read_at(&file, offset, out, size);
    package->open_patch = patch;
    package->unread = file.unread;
    return package->failure == ETS_HTTP_OK;
}

/* `offset` counts from the first byte that the tail holds. */
static bool read_tail(ets_site_package *package, uint32_t offset, uint8_t *out, uint32_t size)
{
    const ets_pull_offer *offer = package->offer;
    ets_pull_tail *tail = package->tail;
    uint8_t *bytes = &tail->bytes[sizeof tail->bytes - tail_size(offer)];
    const uint32_t needed = smaller(offset + size, tail_size(offer) - offer->record_size);
    if (tail->filled < needed) {
        if (!fetch(package, 0, tail_start(offer) + tail->filled, bytes + tail->filled,
                   needed - tail->filled)) {
            return false;
        }
        tail->filled = needed;
    }
    memcpy(out, bytes + offset, size);
    return true;
}

bool ets_site_read_package(ets_site_package *package, uint32_t offset, uint8_t *out, size_t size)
{
    const uint32_t end = offset + (uint32_t)size;
    const uint32_t tail = package->size - tail_size(package->offer);
    bool read = true;
    while (read && offset < end) {
        uint32_t part = end - offset;
        if (offset < ETS_PULL_HEADER_SIZE) {
            part = smaller(part, ETS_PULL_HEADER_SIZE - offset);
            memcpy(out, package->header + offset, part);
        } else if (offset < package->payload_end) {
            part = smaller(part, package->payload_end - offset);
            read = fetch(package, package->patch, offset, out, part);
        } else if (offset < tail) {
            /* The start of a TLV area that is too large for the tail. */
            const uint32_t in_area = offset - package->payload_end;
            part = smaller(part, tail - offset);
            read = fetch(package, 0, shared_payload_end(package->offer) + in_area, out, part);
        } else {
            read = read_tail(package, offset - tail, out, part);
        }
        offset += part;
        out += part;
    }
    return read;
}
