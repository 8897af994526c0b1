/* Which of the offered releases is for this device. The index is not signed: believing it here can
 * only stop a download, as any server can. */
#include <string.h>

#include "ets/config.h"
#include "ets/port.h"
#include "index.h"
#include "steps.h"

/* Makes `offer` the release in hand, if it is for this device. */
static ets_http_result take_offer(ets_poll *poll, const ets_pull_offer *offer)
{
    ets_pull *pull = poll->pull;
    const bool in_hand = memcmp(offer, &pull->offer, sizeof *offer) == 0;
    if (in_hand && pull->has_record) {
        return ETS_HTTP_OK;
    }
    if (offer->record_size != 0) {
        const ets_http_result result =
            ets_site_read_record(&poll->http, offer, ets_device_kid(), &pull->tail);
        if (result != ETS_HTTP_OK) {
            /* Only a missing file leaves the previous record whole. */
            pull->has_record = pull->has_record && result == ETS_HTTP_MISSING;
            return result;
        }
    }
    if (!in_hand) {
        ets_forget_release(pull);
        pull->offer = *offer;
    }
    pull->has_record = true;
    pull->checked = false;
    return ETS_HTTP_OK;
}

static uint64_t version_order(ets_version version)
{
    return (uint64_t)version.major << 56 | (uint64_t)version.minor << 48 |
           (uint64_t)version.revision << 32 | version.build;
}

static uint64_t version_of(const uint8_t header[ETS_PULL_HEADER_SIZE])
{
    return version_order(ets_header_version(header));
}

/* The same firmware has another digest in another format, so that offer counts too. */
static bool is_running(const ets_index *index, const ets_pull_offer *offer)
{
    for (const ets_pull_offer *other = index->offers; other < index->offers + index->count;
         other++) {
        const bool twin = version_of(other->header) == version_of(offer->header) &&
                          ets_site_format(other->header) != ets_site_format(offer->header);
        if ((other == offer || twin) && ets_is_running(other->image_digest)) {
            return true;
        }
    }
    return false;
}

static ets_status check_format(const ets_pull_offer *offer)
{
    const uint32_t format = ets_site_format(offer->header);
    if (format > (ETS_FORMAT_2 ? 2U : 1U)) {
        return ETS_ERR_TOO_NEW;
    }
    return format == 1 && !ETS_FORMAT_1 ? ETS_ERR_FORMAT : ETS_OK;
}

static bool take_first_offer(ets_poll *poll, const ets_index *index)
{
    ets_status passed_over = ETS_OK;
    for (uint32_t i = 0; i < index->count; i++) {
        const ets_pull_offer *offer = &index->offers[i];
        if (is_running(index, offer)) {
            poll->report.version = ets_header_version(offer->header);
            return ets_poll_stop(poll, ETS_PULL_UP_TO_DATE, ETS_OK);
        }
        if (!ets_index_reaches(index, i, ets_device_kid())) {
            continue;
        }
        if (check_format(offer) != ETS_OK) {
            passed_over = check_format(offer);
            continue;
        }
        const ets_http_result result = take_offer(poll, offer);
        if (result != ETS_HTTP_MISSING) {
            poll->report.version = ets_header_version(offer->header);
            return result == ETS_HTTP_OK || ets_poll_stop_for_http(poll, result);
        }
    }
    return ets_poll_stop(poll, passed_over == ETS_OK ? ETS_PULL_NO_RELEASE : ETS_PULL_REFUSED,
                         passed_over);
}

/* Takes a release in format 1 that is newer than the running firmware, or gives ETS_HTTP_MISSING.
 */
static ets_http_result take_format_1(ets_poll *poll, const ets_index *index)
{
    uint8_t running[ETS_PULL_HEADER_SIZE];
    ets_http_result result = ETS_HTTP_MISSING;
    ets_port_feed_watchdog();
    if (ets_port_read(ETS_AREA_PRIMARY, 0, running, sizeof running) != ETS_OK) {
        return result;
    }
    for (uint32_t i = 0; i < index->count && result == ETS_HTTP_MISSING; i++) {
        const ets_pull_offer *offer = &index->offers[i];
        if (ets_site_format(offer->header) == 1 &&
            version_of(offer->header) > version_of(running) &&
            ets_index_reaches(index, i, ets_device_kid())) {
            result = take_offer(poll, offer);
        }
    }
    return result;
}

/* An application cannot ask its bootloader which formats it takes. It learns from a refusal. */
static bool lacks_format_2(const ets_outcome *last)
{
    return ETS_FORMAT_2 && last->action == ETS_ACTION_REFUSED && last->error == ETS_ERR_TOO_NEW;
}

static bool take_release(ets_poll *poll, const ets_outcome *last)
{
    ets_index index;
    ets_http_result result = ets_index_read(&poll->http, &index);
    if (result != ETS_HTTP_OK) {
        return ets_poll_stop_for_http(poll, result);
    }
    if (index.too_new) {
        return ets_poll_stop(poll, ETS_PULL_REFUSED, ETS_ERR_TOO_NEW);
    }
    result = lacks_format_2(last) ? take_format_1(poll, &index) : ETS_HTTP_MISSING;
    if (result == ETS_HTTP_OK) {
        poll->report.version = ets_header_version(poll->pull->offer.header);
        return true;
    }
    return result == ETS_HTTP_MISSING ? take_first_offer(poll, &index)
                                      : ets_poll_stop_for_http(poll, result);
}

/* Could the package that we would now fetch not be refused as the last one was? */
static bool is_another_kind(const ets_pull_offer *offer, const ets_outcome *last)
{
    if (lacks_format_2(last)) {
        return ets_site_format(offer->header) == 1;
    }
    return last->action == ETS_ACTION_REFUSED && ets_site_payload_number(offer->header) == 0 &&
           (last->error == ETS_ERR_PATCH || last->error == ETS_ERR_BASE ||
            last->error == ETS_ERR_PAYLOAD);
}

static bool slot_holds(const ets_pull_offer *offer)
{
    ets_release stored;
    return ets_check_stored_update(ets_update_limit(), &stored) == ETS_OK &&
           memcmp(stored.image_digest, offer->image_digest, sizeof stored.image_digest) == 0;
}

static bool has_not_failed(ets_poll *poll, const ets_outcome *last)
{
    ets_pull *pull = poll->pull;
    if (pull->polls_to_skip > 0) {
        if (--pull->polls_to_skip == 0) {
            ets_forget_release(pull);
        }
        return ets_poll_stop(poll, ETS_PULL_REFUSED, pull->refusal);
    }
    if ((last->action != ETS_ACTION_REVERTED && last->action != ETS_ACTION_REFUSED) ||
        version_order(last->version) != version_order(poll->report.version)) {
        return true;
    }
    poll->full_only = last->action == ETS_ACTION_REFUSED;
    if (is_another_kind(&pull->offer, last)) {
        return true;
    }
    /* We never request a package that fails a check which we can make. So that one came by another
     * way, perhaps from a forger who claims this version to block it: try ours. But wait one
     * interval first, so that a device whose bootloader disagrees with us does not keep resetting.
     * One that lacks format 2 always will, and the genuine package in the slot shows that. */
    const bool not_ours = last->action == ETS_ACTION_REFUSED &&
                          ets_error_is_foreseeable(last->error) &&
                          !(lacks_format_2(last) && slot_holds(&pull->offer));
    if (not_ours && pull->hesitated) {
        return true;
    }
    pull->hesitated = true;
    return ets_poll_stop(poll, ETS_PULL_FAILED_BEFORE, last->error);
}

bool ets_poll_choose(ets_poll *poll)
{
    ets_outcome last;
    if (poll->pull->forgive || ets_last_outcome(&last) != ETS_OK) {
        last = (ets_outcome){.action = ETS_ACTION_NONE, .error = ETS_OK};
    }
    return take_release(poll, &last) && has_not_failed(poll, &last);
}
