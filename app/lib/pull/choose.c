/* Which of the offered releases is for this device. The index is not signed: believing it here can
 * only stop a download, as any server can. */
#include <string.h>

#include "ets/port.h"
#include "steps.h"

bool ets_poll_read_index(ets_poll *poll, ets_index *index)
{
    const ets_http_result result = ets_index_read(&poll->http, index);
    if (result != ETS_HTTP_OK) {
        return ets_poll_stop_for_http(poll, result);
    }
    return !index->too_new || ets_poll_stop(poll, ETS_PULL_REFUSED, ETS_ERR_TOO_NEW);
}

ets_http_result ets_poll_take_in_hand(ets_poll *poll, const ets_pull_offer *offer)
{
    ets_pull *pull = poll->pull;
    if (pull->has_record && memcmp(offer, &pull->offer, sizeof *offer) == 0) {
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
    pull->offer = *offer;
    pull->has_record = true;
    pull->checked = false;
    return ETS_HTTP_OK;
}

/* ETS_HTTP_MISSING if the release was not made for this device. The members of a set are made for
 * the same devices, so we ask about only one. */
static ets_http_result ask_about(ets_poll *poll, const ets_index_entry *entry)
{
    const ets_pull_offer *offer = &entry->offer;
    ets_pull_history *history = ets_history_of(poll->pull, offer->target);
    const bool seen = memcmp(history->id, offer->id, sizeof offer->id) == 0;
    const bool in_set = ETS_IMAGES > 1 && entry->set != 0;
    ets_http_result result = ETS_HTTP_OK;

    if (in_set && ets_set_is_listed(&poll->other_sets, entry->set)) {
        return ETS_HTTP_MISSING;
    }
    if (!(seen && history->is_ours) &&
        !(in_set && ets_set_is_listed(&poll->our_sets, entry->set))) {
        result = ets_poll_take_in_hand(poll, offer);
    }
    if (in_set && (result == ETS_HTTP_OK || result == ETS_HTTP_MISSING)) {
        ets_list_set(result == ETS_HTTP_OK ? &poll->our_sets : &poll->other_sets, entry->set);
    }
    if (result == ETS_HTTP_OK) {
        if (!seen) {
            *history = (ets_pull_history){.hesitated = history->hesitated, .refusal = ETS_OK};
            memcpy(history->id, offer->id, sizeof offer->id);
        }
        history->is_ours = true;
    }
    return result;
}

static uint64_t version_of(const uint8_t header[ETS_PULL_HEADER_SIZE])
{
    return ets_version_number(ets_header_version(header));
}

/* The same firmware has another digest in another format, so that offer counts too. */
static bool is_running(const ets_index *index, const ets_pull_offer *offer)
{
    if (ETS_SELF_UPDATE && offer->target == ETS_TARGET_BOOTLOADER) {
        /* Its digest is not kept. A device may have been made with a later one than is offered. */
        ets_version running;
        return ets_bootloader_version(&running) == ETS_OK &&
               ets_version_number(running) >= version_of(offer->header);
    }
    for (uint32_t i = 0; i < index->count; i++) {
        const ets_pull_offer *other = &index->entries[i].offer;
        const bool twin = other->target == offer->target &&
                          version_of(other->header) == version_of(offer->header) &&
                          ets_site_format(other->header) != ets_site_format(offer->header);
        if ((other == offer || twin) && ets_is_running_as(other->target, other->image_digest)) {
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

static bool choose_first(ets_poll *poll, const ets_index *index, uint32_t target,
                         ets_index_entry *chosen)
{
    ets_status passed_over = ETS_OK;
    for (uint32_t i = 0; i < index->count; i++) {
        const ets_index_entry *entry = &index->entries[i];
        if (entry->offer.target != target) {
            continue;
        }
        if (is_running(index, &entry->offer)) {
            ets_poll_name(poll, &entry->offer);
            return ets_poll_stop(poll, ETS_PULL_UP_TO_DATE, ETS_OK);
        }
        if (!ets_index_reaches(index, entry, ets_device_kid())) {
            continue;
        }
        if (check_format(&entry->offer) != ETS_OK) {
            passed_over = check_format(&entry->offer);
            continue;
        }
        const ets_http_result result = ask_about(poll, entry);
        if (result != ETS_HTTP_MISSING) {
            *chosen = *entry;
            ets_poll_name(poll, &entry->offer);
            return result == ETS_HTTP_OK || ets_poll_stop_for_http(poll, result);
        }
    }
    return ets_poll_stop(poll, passed_over == ETS_OK ? ETS_PULL_NO_RELEASE : ETS_PULL_REFUSED,
                         passed_over);
}

/* An application in format 1 that is newer than the running one, or else ETS_HTTP_MISSING. */
static ets_http_result choose_format_1(ets_poll *poll, const ets_index *index,
                                       ets_index_entry *chosen)
{
    uint8_t running[ETS_PULL_HEADER_SIZE];
    ets_http_result result = ETS_HTTP_MISSING;
    ets_port_feed_watchdog();
    if (ets_port_read(ETS_AREA_PRIMARY, 0, running, sizeof running) != ETS_OK) {
        return result;
    }
    for (uint32_t i = 0; i < index->count && result == ETS_HTTP_MISSING; i++) {
        const ets_index_entry *entry = &index->entries[i];
        if (entry->offer.target == 0 && ets_site_format(entry->offer.header) == 1 &&
            version_of(entry->offer.header) > version_of(running) &&
            ets_index_reaches(index, entry, ets_device_kid())) {
            *chosen = *entry;
            result = ask_about(poll, entry);
        }
    }
    return result;
}

bool ets_poll_choose(ets_poll *poll, const ets_index *index, uint32_t target,
                     ets_index_entry *chosen)
{
    const ets_outcome last = ets_poll_last_outcome(poll, target);
    const ets_http_result result = target == 0 && ets_lacks_format_2(&last)
                                       ? choose_format_1(poll, index, chosen)
                                       : ETS_HTTP_MISSING;
    if (result == ETS_HTTP_MISSING) {
        return choose_first(poll, index, target, chosen);
    }
    ets_poll_name(poll, &chosen->offer);
    return result == ETS_HTTP_OK || ets_poll_stop_for_http(poll, result);
}
