/* GET requests over a link, one at a time, with the body read as a stream. */
#ifndef ETS_PULL_HTTP_H
#define ETS_PULL_HTTP_H

#if __has_include(<zephyr/net/http/parser.h>)
#include <zephyr/net/http/parser.h>
#else
#include <http_parser.h>
#endif

#include "route.h"

/* A server may send this much without a byte of body: headers, chunk sizes, trailers. */
#define ETS_HTTP_OVERHEAD_MAX 8192U

#define ETS_HTTP_REDIRECTS_MAX 5U

typedef enum {
    ETS_HTTP_OK,
    ETS_HTTP_MISSING, /* no such file */
    ETS_HTTP_LOST,    /* the link failed */
    ETS_HTTP_SHORT,   /* the response ended properly, but too soon */
    ETS_HTTP_BAD,     /* any other status, or not HTTP */
} ets_http_result;

/* The start of a header's name or value, which the parser may hand over in pieces. */
typedef struct {
    char text[32];
    uint8_t size;
} ets_http_token;

/* The bytes of a file from `start` up to, but without, `end`. */
typedef struct {
    uint32_t start;
    uint32_t end;
} ets_http_range;

#define ETS_HTTP_END_OF_FILE UINT32_MAX

/* Zero it and set up `route` before the first request. */
typedef struct {
    ets_route route;
    bool open;
    bool open_away; /* the connection is not to the configured server */
    uint16_t status;

    struct {
        struct http_parser parser;
        ets_http_token name;
        ets_http_token range;
        uint16_t locations; /* the number of Location headers */
        bool in_value;
        bool has_headers;
        bool complete;
        bool keep_alive;
        bool began;
        uint32_t overhead;
        size_t start; /* buffer[start..end) is body that has not been read */
        size_t end;
    } response;
    uint8_t buffer[512];
} ets_http;

/* False if a string is missing, or could change the meaning of a request. */
bool ets_http_config_valid(const ets_pull_config *config);

/* Requests part of the file `name` in the configured folder, and follows redirects. The server may
 * send another part: `given` says which. The rest of the previous response is dropped. */
ets_http_result ets_http_get(ets_http *http, const char *name, ets_http_range wanted,
                             ets_http_range *given);

/* Reads exactly `size` bytes of the body into `out`, or skips them if it is NULL. */
ets_http_result ets_http_read(ets_http *http, uint8_t *out, size_t size);

/* True if the last status says to come back later, and nothing about the file. */
bool ets_http_server_is_busy(const ets_http *http);

void ets_http_close(ets_http *http);

#endif
