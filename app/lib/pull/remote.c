#include "remote.h"

#include <string.h>

/* What we skip of a large file, to reach the part that we asked for. */
#define SKIP_MAX 65536U

/* Opens a response whose next byte is at `offset`. A cache may start it earlier than we ask. */
static ets_http_result seek(ets_remote *file, uint32_t offset)
{
    ets_http_range *unread = &file->unread;
    ets_http_result result =
        ets_http_get(file->http, file->name, (ets_http_range){offset, file->end}, unread);
    if (result != ETS_HTTP_OK) {
        /* "Missing" tells the caller that nothing was read. */
        return result == ETS_HTTP_MISSING && offset != 0 ? ETS_HTTP_BAD : result;
    }
    if (unread->start > offset || unread->end <= offset ||
        (file->needs_range && offset - unread->start > SKIP_MAX)) {
        return ETS_HTTP_BAD;
    }
    /* A captive portal answers from byte 0, like a server without Range. Its page must not reach
     * the flash, and the header tells the two apart. */
    if (file->header != NULL && unread->start == 0 && offset >= ETS_PULL_HEADER_SIZE) {
        uint8_t header[ETS_PULL_HEADER_SIZE];
        result = ets_http_read(file->http, header, sizeof header);
        if (result != ETS_HTTP_OK || memcmp(header, file->header, sizeof header) != 0) {
            return result != ETS_HTTP_OK ? result : ETS_HTTP_BAD;
        }
        unread->start = sizeof header;
    }
    result = ets_http_read(file->http, NULL, offset - unread->start);
    unread->start = offset;
    return result;
}

/* Asks again whenever a response ends early. Each gives at least one byte, so this ends. */
ets_http_result ets_remote_read_at(ets_remote *file, uint32_t offset, uint8_t *out, uint32_t size)
{
    ets_http_range *unread = &file->unread;
    while (size > 0) {
        const bool at_hand = unread->start == offset && offset < unread->end;
        ets_http_result result = at_hand ? ETS_HTTP_OK : seek(file, offset);
        const uint32_t part = size < unread->end - offset ? size : unread->end - offset;
        if (result == ETS_HTTP_OK) {
            result = ets_http_read(file->http, out, part);
        }
        if (result != ETS_HTTP_OK) {
            *unread = (ets_http_range){0};
            return result;
        }
        offset += part;
        out = out != NULL ? out + part : NULL;
        size -= part;
        unread->start = offset;
    }
    return ETS_HTTP_OK;
}

ets_http_result ets_remote_read(ets_remote *file, uint8_t *out, uint32_t size)
{
    return ets_remote_read_at(file, file->unread.start, out, size);
}

uint32_t ets_little_endian(const uint8_t *bytes, size_t size)
{
    uint32_t number = 0;
    while (size > 0) {
        number = number << 8 | bytes[--size];
    }
    return number;
}
