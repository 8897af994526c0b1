/* A device's news: one line of text that `sign-update fleet status` reads from an access log.
 *
 *     news.v1/KID/BUDGET/TARGET/RUNNING/ACTION/VERSION/ERROR/RECEIPT
 *
 * It is safe in a URL's path as it is. docs/fleet-status.md gives the fields. The pull client and
 * the SMP server can send it; call these functions to send it some other way. They need what
 * ets/app.h needs of a port, with ets_port_identity(). */
#ifndef ETS_NEWS_H
#define ETS_NEWS_H

#include "ets/app.h"

/* With the terminator. */
#define ETS_NEWS_SIZE 216U

/* Writes what became of the target's last update, with the receipt that is due. The application is
 * target 0. Returns `text`. */
char *ets_news_of_outcome(char text[ETS_NEWS_SIZE], uint32_t target);

/* Writes that the application itself turned down `version`, so that the bootloader never saw it.
 * Returns `text`. */
char *ets_news_of_refusal(char text[ETS_NEWS_SIZE], uint32_t target, const ets_version *version,
                          ets_status error);

#endif
