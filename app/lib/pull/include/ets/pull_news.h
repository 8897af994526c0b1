/* A poll that also tells the server the device's news, for `sign-update fleet status`.
 * Add ETS_PULL_NEWS_SOURCES to the build. docs/fleet-status.md says what is sent, and when. */
#ifndef ETS_PULL_NEWS_H
#define ETS_PULL_NEWS_H

#include "ets/news.h"
#include "ets/pull.h"

/* What the server has been told, 28 bytes. Zero it before the first poll. It holds no
 * pointer, so a device that resets between polls can keep it in retained RAM, and then does not
 * repeat itself. Its members are private. */
typedef struct {
    uint32_t told[6];    /* a hash of the text about each image, the bootloader and a refusal */
    uint8_t polls;       /* since those were last forgotten */
    uint8_t trial_polls; /* in a row */
} ets_pull_news;

/* ets_pull_poll(), and then a request for each piece of news that the server has not had, also
 * during a trial. Whatever becomes of those, the report is the poll's. But during a trial its wait
 * starts short, so that the confirmation is told soon. */
ets_pull_report ets_pull_poll_and_tell(ets_pull *pull, ets_pull_news *news);

#endif
