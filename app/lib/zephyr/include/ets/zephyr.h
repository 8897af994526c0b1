/* What a Zephyr application calls, beside ets/app.h. docs/zephyr.md has an example.
 *
 * With no call at all, the library feeds the watchdog, ends a trial that lasts too long, and tells
 * SMP clients what became of the last update. */
#ifndef ETS_ZEPHYR_H
#define ETS_ZEPHYR_H

#include <stdbool.h>
#include <stdint.h>

#include "ets/app.h"

#ifdef __cplusplus
extern "C" {
#endif

/* If this image is on trial, runs `self_test`. If that returns true, the image is confirmed. If it
 * returns false, the device resets and the bootloader brings the previous image back. It needs
 * about 2 KiB of stack. */
ETS_MUST_CHECK ets_status ets_finish_trial(bool (*self_test)(void));

/* A server with a folder that `sign-update publish` wrote. The strings must stay valid. */
typedef struct {
    const char *host;    /* a name or an address, without brackets: "updates.example.com" */
    uint16_t port;       /* 0 for 80, or for 443 with TLS */
    const char *path;    /* "/sensor", or "/"; it may end in a query: "/sensor?token=abc" */
    const char *headers; /* NULL, or more request headers, each ending in "\r\n" */
    bool tls;
    int tls_tag;         /* with TLS: the tag that was given to tls_credential_add() */
    uint32_t interval_s; /* the mean wait between polls; 0 for an hour */
    uint32_t retry_s;    /* the first wait after a failure; 0 for 10 seconds */
    /* Called on the client's thread when an update is stored and requested. It should reset the
     * device when that is safe. If it is NULL, the device resets at once. */
    void (*ready)(void);
} ets_pull_server;

/* Starts a thread that polls `server` (CONFIG_ETSBOOT_PULL). Returns 0, -EINVAL for a missing or
 * overlong member, -ENOTSUP for TLS in a build without it, or -EALREADY. */
int ets_pull_start(const ets_pull_server *server);

/* Polls now, without waiting out the interval: when the network comes up, say. */
void ets_pull_wake(void);

#ifdef __cplusplus
}
#endif

#endif
