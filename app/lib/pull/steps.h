/* The steps of one poll. Each returns false when the poll is over, having set its result. */
#ifndef ETS_PULL_STEPS_H
#define ETS_PULL_STEPS_H

#include "site.h"

typedef struct {
    ets_pull *pull;
    ets_pull_report report;
    ets_http http;
    ets_site_package package;
    bool full_only; /* the bootloader has refused this version, perhaps for a patch's fault */
    bool advanced;  /* the slot holds more than it did */
} ets_poll;

/* Finds a release for this device that is not running and has not failed, and takes it in hand. */
bool ets_poll_choose(ets_poll *poll);

/* Checks the envelope of the release in hand, stores a package of it, and checks that. */
bool ets_poll_download(ets_poll *poll);

static inline bool ets_poll_stop(ets_poll *poll, ets_pull_result result, ets_status error)
{
    poll->report.result = result;
    poll->report.error = error;
    return false;
}

static inline bool ets_poll_stop_for_http(ets_poll *poll, ets_http_result result)
{
    const bool lost = result == ETS_HTTP_LOST;
    return ets_poll_stop(poll, lost ? ETS_PULL_LINK_FAILED : ETS_PULL_BAD_RESPONSE, ETS_OK);
}

static inline void ets_forget_release(ets_pull *pull)
{
    pull->has_record = false;
    pull->checked = false;
    pull->bad_downloads = 0;
    pull->polls_to_skip = 0;
}

#endif
