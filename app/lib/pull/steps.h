/* The steps of one poll. Each returns false when it can go no further, having set the result. */
#ifndef ETS_PULL_STEPS_H
#define ETS_PULL_STEPS_H

#include "index.h"
#include "site.h"

typedef struct {
    ets_pull *pull;
    ets_pull_report report;
    uint8_t target; /* that the report is about */
    ets_http http;
    ets_site_package package;
    bool advanced;           /* a slot holds more than it did */
    ets_set_list our_sets;   /* those that have a record for this device */
    ets_set_list other_sets; /* and those that have none */
} ets_poll;

bool ets_poll_read_index(ets_poll *poll, ets_index *index);

/* Finds the target's first offer that is for this device, unless that is running. */
bool ets_poll_choose(ets_poll *poll, const ets_index *index, uint32_t target,
                     ets_index_entry *chosen);

/* Fetches the offer's record, unless that is in hand. ETS_HTTP_MISSING if it has none for us. */
ets_http_result ets_poll_take_in_hand(ets_poll *poll, const ets_pull_offer *offer);

/* Goes on unless we, or the bootloader, would only turn the offer down again. */
bool ets_poll_was_not_refused(ets_poll *poll, const ets_pull_offer *offer);

bool ets_poll_was_not_reverted(ets_poll *poll, const ets_pull_offer *offer);

/* False if this version was reverted, or failed because another image of its set did. */
bool ets_poll_is_new(const ets_poll *poll, const ets_pull_offer *offer);

/* What the bootloader last did with a target, if we still go by that. */
ets_outcome ets_poll_last_outcome(const ets_poll *poll, uint32_t target);

/* True after a refusal of this version that a patch may have caused. */
bool ets_poll_needs_full_image(const ets_poll *poll, const ets_pull_offer *offer);

/* An application cannot ask its bootloader which formats it takes. It learns from a refusal. */
static inline bool ets_lacks_format_2(const ets_outcome *last)
{
    return ETS_FORMAT_2 && last->action == ETS_ACTION_REFUSED && last->error == ETS_ERR_TOO_NEW;
}

/* Checks the offer's envelope, stores a package of it, and checks that. */
bool ets_poll_download(ets_poll *poll, const ets_pull_offer *offer);

/* True if the slot holds a whole, genuine package of the offer's image. */
bool ets_slot_holds(const ets_pull_offer *offer);

/* Asks for the install of the target's stored package. */
bool ets_poll_request(ets_poll *poll, uint32_t target);

/* All the steps, for a device with more targets than the application. */
void ets_poll_every_target(ets_poll *poll);

/* Says which release the report is about. */
static inline void ets_poll_name(ets_poll *poll, const ets_pull_offer *offer)
{
    poll->report.version = ets_header_version(offer->header);
    poll->target = offer->target;
}

/* Orders versions. */
static inline uint64_t ets_version_number(ets_version version)
{
    return (uint64_t)version.major << 56 | (uint64_t)version.minor << 48 |
           (uint64_t)version.revision << 32 | version.build;
}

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

static inline ets_pull_history *ets_history_of(ets_pull *pull, uint32_t target)
{
    return &pull->history[target < ETS_IMAGES ? target : ETS_IMAGES];
}

/* So that it is fetched and checked again. */
static inline void ets_forget_release(ets_pull *pull, uint32_t target)
{
    ets_pull_history *history = ets_history_of(pull, target);
    history->is_ours = false;
    history->bad_downloads = 0;
    history->polls_to_skip = 0;
    pull->has_record = pull->has_record && pull->offer.target != target;
}

#endif
