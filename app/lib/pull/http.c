#include "http.h"

#include <ctype.h>
#include <string.h>

#define DECIMAL_SIZE sizeof "4294967295"

static bool are_header_lines(const char *text)
{
    while (*text != '\0') {
        const size_t size = strcspn(text, "\r\n");
        if (memchr(text, ':', size) == NULL || strncmp(text + size, "\r\n", 2) != 0) {
            return false;
        }
        text += size + 2;
    }
    return true;
}

bool ets_http_config_valid(const ets_pull_config *config)
{
    const ets_pull_link *link = config->link;
    return link != NULL && link->open != NULL && link->send != NULL && link->receive != NULL &&
           link->close != NULL && ets_route_config_valid(config) &&
           (config->headers == NULL || are_header_lines(config->headers));
}

static ets_pull_link *link_of(const ets_http *http)
{
    return http->route.config->link;
}

void ets_http_close(ets_http *http)
{
    if (http->open) {
        link_of(http)->close(link_of(http));
        http->open = false;
    }
}

bool ets_http_server_is_busy(const ets_http *http)
{
    return http->status == 429 || http->status >= 500;
}

static bool open_link(ets_http *http)
{
    const ets_route *route = &http->route;
    ets_pull_link *link = link_of(http);
    http->open_away = route->away;
    return route->away ? route->others->open(link, &route->origin) : link->open(link);
}

/* Gathers a request in the buffer, so that a usual one is one segment or TLS record. */
typedef struct {
    ets_http *http;
    size_t used;
    bool failed;
} request_writer;

static void flush(request_writer *out)
{
    ets_pull_link *link = link_of(out->http);
    out->failed = out->failed || !link->send(link, out->http->buffer, out->used);
    out->used = 0;
}

static void put_piece(request_writer *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (out->used == sizeof out->http->buffer) {
            flush(out);
        }
        out->http->buffer[out->used++] = (uint8_t)text[i];
    }
}

static void put(request_writer *out, const char *text)
{
    put_piece(out, text, strlen(text));
}

static void put_number(request_writer *out, uint32_t number)
{
    char text[DECIMAL_SIZE] = {0};
    char *digit = &text[DECIMAL_SIZE - 1];
    do {
        *--digit = (char)('0' + number % 10);
        number /= 10;
    } while (number != 0);
    put(out, digit);
}

/* As the Host header has it: an IPv6 address in brackets, and no default port. */
static void put_origin(request_writer *out, const ets_pull_origin *origin)
{
    const bool bracketed = strchr(origin->host, ':') != NULL;
    put(out, bracketed ? "[" : "");
    put(out, origin->host);
    put(out, bracketed ? "]" : "");
    if (origin->port != (origin->tls ? 443 : 80)) {
        put(out, ":");
        put_number(out, origin->port);
    }
}

static bool send_request(ets_http *http, ets_http_range wanted)
{
    ets_route *route = &http->route;
    request_writer out = {.http = http};
    ets_route_piece target[ETS_ROUTE_PIECES];
    ets_route_target(route, target);
    put(&out, "GET ");
    for (size_t i = 0; i < ETS_ROUTE_PIECES; i++) {
        put_piece(&out, target[i].text, target[i].size);
    }
    put(&out, " HTTP/1.1\r\nHost: ");
    if (route->away) {
        put_origin(&out, &route->origin);
    } else {
        put(&out, route->config->host);
    }
    put(&out, "\r\nUser-Agent: etsboot\r\nAccept-Encoding: identity\r\n");
    /* Any of the application's headers may be a credential, so no other server gets them. */
    if (!route->away && route->config->headers != NULL) {
        put(&out, route->config->headers);
    }
    if (wanted.start != 0 || wanted.end != ETS_HTTP_END_OF_FILE) {
        put(&out, "Range: bytes=");
        put_number(&out, wanted.start);
        put(&out, "-");
        if (wanted.end != ETS_HTTP_END_OF_FILE) {
            put_number(&out, wanted.end - 1);
        }
        put(&out, "\r\n");
    }
    put(&out, "\r\n");
    flush(&out);
    return !out.failed;
}

/* Keeps what fits, in lower case. */
static void append(ets_http_token *token, const char *text, size_t size)
{
    for (size_t i = 0; i < size && token->size < sizeof token->text - 1; i++) {
        token->text[token->size++] = (char)tolower((unsigned char)text[i]);
    }
}

static int on_header_name(struct http_parser *parser, const char *text, size_t size)
{
    ets_http *http = parser->data;
    if (http->response.in_value) {
        http->response.name = (ets_http_token){0};
        http->response.in_value = false;
    }
    append(&http->response.name, text, size);
    return 0;
}

static int on_header_value(struct http_parser *parser, const char *text, size_t size)
{
    ets_http *http = parser->data;
    const bool first_part = !http->response.in_value;
    http->response.in_value = true;
    if (http->response.has_headers) {
        return 0; /* a trailer */
    }
    if (strcmp(http->response.name.text, "content-range") == 0) {
        append(&http->response.range, text, size);
    } else if (strcmp(http->response.name.text, "location") == 0) {
        if (first_part && http->response.locations++ == 0) {
            ets_route_begin_location(&http->route);
        }
        ets_route_add_location(&http->route, text, size);
    }
    return 0;
}

static int on_headers_complete(struct http_parser *parser)
{
    ets_http *http = parser->data;
    http->response.has_headers = true;
    http->status = (uint16_t)parser->status_code;
    return 0;
}

/* Moves the body to the front of the buffer, over bytes that the parser has passed. */
static int on_body(struct http_parser *parser, const char *data, size_t size)
{
    ets_http *http = parser->data;
    memmove(&http->buffer[http->response.end], data, size);
    http->response.end += size;
    return 0;
}

static int on_message_begin(struct http_parser *parser)
{
    const ets_http *http = parser->data;
    return http->response.complete ? -1 : 0; /* a second response to one request */
}

static int on_message_complete(struct http_parser *parser)
{
    ets_http *http = parser->data;
    http->response.complete = true;
    http->response.keep_alive = http_should_keep_alive(parser) != 0;
    return 0;
}

/* Refills the buffer, whose body bytes must all have been read. */
static ets_http_result receive(ets_http *http)
{
    static const struct http_parser_settings callbacks = {
        .on_message_begin = on_message_begin,
        .on_header_field = on_header_name,
        .on_header_value = on_header_value,
        .on_headers_complete = on_headers_complete,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
    if (http->response.complete) {
        return ETS_HTTP_SHORT;
    }
    /* We always know how much we want, so an end of stream before that is a loss. */
    ets_pull_link *link = link_of(http);
    const int received = link->receive(link, http->buffer, sizeof http->buffer);
    if (received <= 0 || (size_t)received > sizeof http->buffer) {
        return ETS_HTTP_LOST;
    }
    const size_t size = (size_t)received;
    http->response.began = true;
    http->response.start = 0;
    http->response.end = 0;
    struct http_parser *parser = &http->response.parser;
    if (http_parser_execute(parser, &callbacks, (const char *)http->buffer, size) != size ||
        HTTP_PARSER_ERRNO(parser) != HPE_OK) {
        return ETS_HTTP_BAD;
    }
    http->response.overhead = http->response.end > 0 ? 0 : http->response.overhead + (uint32_t)size;
    return http->response.overhead > ETS_HTTP_OVERHEAD_MAX ? ETS_HTTP_BAD : ETS_HTTP_OK;
}

ets_http_result ets_http_read(ets_http *http, uint8_t *out, size_t size)
{
    while (size > 0) {
        const size_t held = http->response.end - http->response.start;
        if (held == 0) {
            const ets_http_result result = receive(http);
            if (result != ETS_HTTP_OK) {
                ets_http_close(http);
                return result;
            }
            continue;
        }
        const size_t taken = held < size ? held : size;
        if (out != NULL) {
            memcpy(out, &http->buffer[http->response.start], taken);
            out += taken;
        }
        http->response.start += taken;
        size -= taken;
    }
    return ETS_HTTP_OK;
}

/* Sends the request and receives the response's headers. */
static ets_http_result exchange(ets_http *http, ets_http_range wanted)
{
    memset(&http->response, 0, sizeof http->response);
    http_parser_init(&http->response.parser, HTTP_RESPONSE);
    http->response.parser.data = http;
    http->status = 0;

    http->open = http->open || open_link(http);
    const bool sent = http->open && send_request(http, wanted);
    ets_http_result result = sent ? ETS_HTTP_OK : ETS_HTTP_LOST;
    while (result == ETS_HTTP_OK && !http->response.has_headers) {
        result = receive(http);
    }
    if (result != ETS_HTTP_OK) {
        ets_http_close(http);
    }
    return result;
}

/* An exchange, on the open connection if that can be used again. */
static ets_http_result ask(ets_http *http, ets_http_range wanted)
{
    if (!http->response.keep_alive || http->open_away || http->route.away) {
        ets_http_close(http);
    }
    const bool reused = http->open;
    const ets_http_result result = exchange(http, wanted);
    /* Servers close idle connections, and erasing a slot takes seconds. */
    const bool stale = result == ETS_HTTP_LOST && reused && !http->response.began;
    return stale ? exchange(http, wanted) : result;
}

/* Reads a number below 2^32 - 1 and the character `after` it. Returns what follows, or NULL. */
static const char *take_number(const char *text, char after, uint32_t *number)
{
    const char *const start = text;
    uint64_t value = 0;
    for (; isdigit((unsigned char)*text) && value < UINT32_MAX; text++) {
        value = value * 10 + (uint64_t)(*text - '0');
    }
    *number = (uint32_t)value;
    return text != start && *text == after && value < UINT32_MAX ? text + 1 : NULL;
}

/* "bytes FIRST-LAST/SIZE" */
static bool parse_content_range(const char *text, ets_http_range *range)
{
    static const char unit[] = "bytes ";
    uint32_t last;
    if (strncmp(text, unit, sizeof unit - 1) != 0) {
        return false;
    }
    text = take_number(text + sizeof unit - 1, '-', &range->start);
    if (text == NULL || take_number(text, '/', &last) == NULL) {
        return false;
    }
    range->end = last + 1;
    return true;
}

ets_http_result ets_http_get(ets_http *http, const char *name, ets_http_range wanted,
                             ets_http_range *given)
{
    ets_route_start(&http->route, name);
    for (uint32_t redirects = 0; redirects <= ETS_HTTP_REDIRECTS_MAX; redirects++) {
        const ets_http_result result = ask(http, wanted);
        if (result != ETS_HTTP_OK) {
            return result;
        }
        switch (http->status) {
        case 200: /* the whole file, from a server that may not know Range */
            *given = (ets_http_range){0, ETS_HTTP_END_OF_FILE};
            return ETS_HTTP_OK;
        case 206:
            return parse_content_range(http->response.range.text, given) ? ETS_HTTP_OK
                                                                         : ETS_HTTP_BAD;
        case 301:
        case 302:
        case 303:
        case 307:
        case 308:
            if (http->response.locations != 1 || !ets_route_follow(&http->route)) {
                return ETS_HTTP_BAD;
            }
            break;
        case 403: /* what an object store says to those who may not list it */
        case 404:
        case 410:
            return ETS_HTTP_MISSING;
        default:
            return ETS_HTTP_BAD;
        }
    }
    return ETS_HTTP_BAD;
}
