/* A release's files on a site (docs/fleet-formats.md). Nothing read here is trusted. */
#ifndef ETS_PULL_SITE_H
#define ETS_PULL_SITE_H

#include "http.h"

/* Puts this device's record at the end of `tail`. ETS_HTTP_MISSING, with `tail` as it was, if the
 * fleet release was not made for the device with this kid. */
ets_http_result ets_site_read_record(ets_http *http, const ets_pull_offer *offer,
                                     const uint8_t kid[32], ets_pull_tail *tail);

/* This device's package: a header, a payload, the shared file's TLV area, and the record. Its last
 * bytes are fetched once, and then come from `tail`. */
typedef struct {
    ets_http *http;
    const ets_pull_offer *offer;
    ets_pull_tail *tail;

    uint32_t patch; /* its number, or 0 for the payload that the shared file has */
    uint8_t header[ETS_PULL_HEADER_SIZE];
    uint32_t payload_end;
    uint32_t size;

    uint32_t open_patch;     /* which file the open response is of */
    ets_http_range unread;   /* what that response still has */
    ets_http_result failure; /* why a read failed */
} ets_site_package;

/* Aims at the package with the shared file's own payload. Set the first three members before. */
void ets_site_select_shared(ets_site_package *package);

/* Aims at the package with this patch, which the release's checked manifest lists. */
void ets_site_select_patch(ets_site_package *package, const ets_payload_choice *patch);

/* Consecutive reads share one request. The range must lie inside the package. */
bool ets_site_read_package(ets_site_package *package, uint32_t offset, uint8_t *out, size_t size);

/* What a package's header says. The full image is payload 0. */
uint32_t ets_site_format(const uint8_t header[ETS_PULL_HEADER_SIZE]);
uint32_t ets_site_payload_number(const uint8_t header[ETS_PULL_HEADER_SIZE]);

#endif
