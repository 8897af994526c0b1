/* Whether a release that has failed is worth another try, and with which payload. */
#include "steps.h"

ets_outcome ets_poll_last_outcome(const ets_poll *poll, uint32_t target)
{
    ets_outcome last;
    if (poll->pull->forgive || ets_last_outcome_of(target, &last) != ETS_OK) {
        return (ets_outcome){.action = ETS_ACTION_NONE, .error = ETS_OK};
    }
    return last;
}

static uint64_t version_of(const ets_pull_offer *offer)
{
    return ets_version_number(ets_header_version(offer->header));
}

/* The last outcome if it is about this version, and was that image's own doing. */
static ets_outcome outcome_of(const ets_poll *poll, const ets_pull_offer *offer)
{
    ets_outcome last = ets_poll_last_outcome(poll, offer->target);
    if (ets_version_number(last.version) != version_of(offer) ||
        last.error == ETS_ERR_OTHER_IMAGE) {
        last.action = ETS_ACTION_NONE;
    }
    return last;
}

bool ets_poll_is_new(const ets_poll *poll, const ets_pull_offer *offer)
{
    const ets_outcome last = ets_poll_last_outcome(poll, offer->target);
    return ets_version_number(last.version) != version_of(offer) ||
           (last.action != ETS_ACTION_REVERTED && last.error != ETS_ERR_OTHER_IMAGE);
}

bool ets_poll_needs_full_image(const ets_poll *poll, const ets_pull_offer *offer)
{
    const ets_outcome last = outcome_of(poll, offer);
    return last.action == ETS_ACTION_REFUSED && last.error != ETS_ERR_DEPENDENCY;
}

/* Could the package that we would now fetch not be refused as the last one was? */
static bool is_another_kind(const ets_pull_offer *offer, const ets_outcome *last)
{
    if (ets_lacks_format_2(last)) {
        return ets_site_format(offer->header) == 1;
    }
    return ets_site_payload_number(offer->header) == 0 &&
           (last->error == ETS_ERR_PATCH || last->error == ETS_ERR_BASE ||
            last->error == ETS_ERR_PAYLOAD);
}

/* An older release in format 1 may have failed before, and the refusal of format 2 has taken the
 * place of that outcome. Without a pause the two would fail in turn, as fast as we can reset. */
static bool may_have_failed_before(const ets_poll *poll, const ets_pull_offer *offer)
{
    const ets_outcome last = ets_poll_last_outcome(poll, offer->target);
    return ets_lacks_format_2(&last) && ets_site_format(offer->header) == 1 &&
           version_of(offer) < ets_version_number(last.version);
}

bool ets_poll_was_not_refused(ets_poll *poll, const ets_pull_offer *offer)
{
    ets_pull_history *history = ets_history_of(poll->pull, offer->target);
    ets_poll_name(poll, offer);
    if (history->polls_to_skip > 0) {
        if (--history->polls_to_skip == 0) {
            ets_forget_release(poll->pull, offer->target);
        }
        return ets_poll_stop(poll, ETS_PULL_REFUSED, history->refusal);
    }
    if (ETS_FORMAT_2 && !history->hesitated && may_have_failed_before(poll, offer)) {
        history->hesitated = true;
        return ets_poll_stop(poll, ETS_PULL_FAILED_BEFORE, ETS_ERR_TOO_NEW);
    }
    const ets_outcome last = outcome_of(poll, offer);
    if (last.action != ETS_ACTION_REFUSED || is_another_kind(offer, &last)) {
        return true;
    }
    /* We never request a package that fails a check which we can make. So that one came by another
     * way, perhaps from a forger who claims this version to block it: try ours. But wait one
     * interval first, so that a device whose bootloader disagrees with us does not keep resetting.
     * It always will if it lacks format 2, or finds that a new bootloader's build is older than its
     * own. The genuine package in the slot shows that. */
    const bool may_disagree =
        ets_lacks_format_2(&last) || (ETS_SELF_UPDATE && offer->target == ETS_TARGET_BOOTLOADER);
    const bool not_ours =
        ets_error_is_foreseeable(last.error) && !(may_disagree && ets_slot_holds(offer));
    if (not_ours && history->hesitated) {
        return true;
    }
    history->hesitated = true;
    return ets_poll_stop(poll, ETS_PULL_FAILED_BEFORE, last.error);
}

bool ets_poll_was_not_reverted(ets_poll *poll, const ets_pull_offer *offer)
{
    const ets_outcome last = outcome_of(poll, offer);
    ets_poll_name(poll, offer);
    return last.action != ETS_ACTION_REVERTED ||
           ets_poll_stop(poll, ETS_PULL_FAILED_BEFORE, last.error);
}
