/* A file on the server, which may take many responses to read. */
#ifndef ETS_PULL_REMOTE_H
#define ETS_PULL_REMOTE_H

#include "http.h"

typedef struct {
    ets_http *http;
    const char *name;
    uint32_t end;          /* of the part that we want, or ETS_HTTP_END_OF_FILE */
    bool needs_range;      /* too large to read from its start, if the server knows no Range */
    const uint8_t *header; /* NULL, or what the file is known to start with */
    ets_http_range unread; /* what the open response still has */
} ets_remote;

/* Consecutive reads share one request. ETS_HTTP_MISSING only at offset 0. */
ets_http_result ets_remote_read_at(ets_remote *file, uint32_t offset, uint8_t *out, uint32_t size);

/* Reads on from the last read, or from 0. With `out` NULL, the bytes are dropped. */
ets_http_result ets_remote_read(ets_remote *file, uint8_t *out, uint32_t size);

/* A number of `size` bytes, at most 4, as a site's files store it. */
uint32_t ets_little_endian(const uint8_t *bytes, size_t size);

#endif
