/* From an offer to a checked package in its slot, and the request to install that. */
#include <string.h>

#include "slot.h"
#include "steps.h"

/* A refusal may be a cache's or a link's fault, so it is not for ever. */
#define POLLS_AFTER_REFUSAL 24U
#define BAD_DOWNLOADS_MAX 2U

static uint32_t target_of(const ets_poll *poll)
{
    return poll->pull->offer.target;
}

static bool refuse(ets_poll *poll, ets_status error)
{
    ets_pull_history *history = ets_history_of(poll->pull, target_of(poll));
    history->refusal = error;
    history->polls_to_skip = POLLS_AFTER_REFUSAL;
    return ets_poll_stop(poll, ETS_PULL_REFUSED, error);
}

typedef struct {
    ets_source source;
    ets_site_package *package;
} remote_source;

static ets_status read_remote(const ets_source *self, uint32_t offset, uint8_t *out, size_t size)
{
    if (offset > self->limit || size > self->limit - offset) {
        return ETS_ERR_TOO_LARGE;
    }
    ets_site_package *package = ((const remote_source *)self)->package;
    return ets_site_read_package(package, offset, out, size) ? ETS_OK : ETS_ERR_UNREADABLE;
}

static ets_status matches_offer(const ets_poll *poll, const ets_release *release)
{
    if (release->size != poll->package.size) {
        return ETS_ERR_TLV;
    }
    const int order =
        memcmp(release->image_digest, poll->pull->offer.image_digest, sizeof release->image_digest);
    return order == 0 ? ETS_OK : ETS_ERR_DIGEST;
}

/* `publish` writes only well-formed packages, so these errors are not the release's fault. They
 * come from something on the way, such as a captive portal's page in the place of a record. */
static bool is_garbled(ets_status status)
{
    return status == ETS_ERR_TLV || status == ETS_ERR_ENVELOPE || status == ETS_ERR_MANIFEST;
}

/* Checks the envelope, and finds the smallest of the site's patches that suits this device. */
static ets_status check_and_pick(ets_pull *pull, const ets_source *source, ets_release *release)
{
    ets_payload_choice *patch = &pull->patch;
    ets_payload_choice full;

    patch->stored_size = 0;
    if ((ETS_PULL_TARGETS == 1 || pull->offer.target == 0) &&
        (!ETS_DELTAS || pull->offer.patches == 0)) {
        return ets_check_update(source, release);
    }
    ETS_TRY(ets_choose_payload_of(pull->offer.target, source, release, patch, &full));
    const uint32_t number = ets_site_payload_number(patch->header);
    if (number == 0 || (pull->offer.patches & 1U << number) == 0) {
        patch->stored_size = 0;
    }
    return ETS_OK;
}

/* No flash is erased, and no body fetched, for a release that fails here. */
static bool check_envelope(ets_poll *poll)
{
    ets_pull *pull = poll->pull;
    if (pull->checked) {
        return true;
    }
    if (poll->package.size > ets_update_limit_of(target_of(poll))) {
        return refuse(poll, ETS_ERR_TOO_LARGE);
    }
    const remote_source remote = {{.read = read_remote, .limit = poll->package.size},
                                  &poll->package};
    ets_release release;
    pull->tail.filled = 0;
    ets_status status = check_and_pick(pull, &remote.source, &release);
    if (poll->package.failure != ETS_HTTP_OK) {
        return ets_poll_stop_for_http(poll, poll->package.failure);
    }
    if (status == ETS_ERR_FLASH) {
        return ets_poll_stop(poll, ETS_PULL_FLASH_FAILED, status);
    }
    if (is_garbled(status)) {
        ets_history_of(pull, target_of(poll))->is_ours = false;
        pull->has_record = false;
        return ets_poll_stop(poll, ETS_PULL_BAD_RESPONSE, status);
    }
    if (status == ETS_OK) {
        status = matches_offer(poll, &release);
    }
    pull->checked = status == ETS_OK;
    return pull->checked || refuse(poll, status);
}

/* Stores the package from `*offset`, which ends at the block that failed. ETS_ERR_UNFINISHED if the
 * server's side did. */
static ets_status fill_slot(ets_poll *poll, uint32_t *offset)
{
    const ets_pull_config *config = &poll->pull->config;
    const uint32_t size = poll->package.size;
    const uint32_t held = *offset + 2 * ETS_SLOT_BLOCK; /* see ets_slot_find_resume() */
    _Alignas(4) uint8_t block[ETS_SLOT_BLOCK];
    while (*offset < size) {
        const uint32_t used = size - *offset < sizeof block ? size - *offset : sizeof block;
        if (!ets_site_read_package(&poll->package, *offset, block, used)) {
            return ETS_ERR_UNFINISHED;
        }
        ETS_TRY(ets_slot_store(target_of(poll), *offset, block, used));
        *offset += used;
        poll->advanced = poll->advanced || *offset > held;
        if (config->progress != NULL) {
            config->progress(config->link, *offset, size);
        }
    }
    return ETS_OK;
}

static ets_status resume(ets_poll *poll, uint32_t *offset)
{
    *offset = 0;
    const bool begun =
        ets_slot_find_resume(target_of(poll), poll->package.header, poll->package.size, offset);
    return begun ? fill_slot(poll, offset) : ETS_ERR_DIGEST;
}

static ets_status erase_from(ets_poll *poll, uint32_t offset)
{
    poll->pull->erasures++;
    return ets_slot_erase(target_of(poll), offset, poll->package.size);
}

/* The slot disagrees with the server (ETS_ERR_DIGEST) after a torn write, which erasing its sector
 * mends, or because it holds something else, which shows again at once. */
static ets_status store_package(ets_poll *poll)
{
    uint32_t offset;
    ets_status status = resume(poll, &offset);
    if (status == ETS_ERR_DIGEST && offset >= ets_slot_sector_size(target_of(poll))) {
        ETS_TRY(erase_from(poll, offset));
        status = resume(poll, &offset);
    }
    if (status == ETS_ERR_DIGEST) {
        ETS_TRY(erase_from(poll, 0));
        offset = 0;
        status = fill_slot(poll, &offset);
    }
    return status;
}

static bool download(ets_poll *poll)
{
    const ets_status status = store_package(poll);
    if (status == ETS_ERR_UNFINISHED) {
        return ets_poll_stop_for_http(poll, poll->package.failure);
    }
    /* Flash that disagrees just after an erase is broken. */
    return status == ETS_OK || ets_poll_stop(poll, ETS_PULL_FLASH_FAILED,
                                             status == ETS_ERR_DIGEST ? ETS_ERR_FLASH : status);
}

/* The stored envelope is checked too: the slot may have held another, or a part came twice. */
static bool check_stored(ets_poll *poll)
{
    ets_release release;
    ets_status status = ets_check_stored_update_of(target_of(poll), poll->package.size, &release);
    if (status == ETS_OK) {
        status = matches_offer(poll, &release);
    }
    if (status == ETS_OK) {
        return true;
    }
    poll->advanced = false;
    const ets_status discarded =
        status == ETS_ERR_FLASH ? status : ets_slot_discard(target_of(poll));
    if (discarded != ETS_OK) {
        return ets_poll_stop(poll, ETS_PULL_FLASH_FAILED, discarded);
    }
    return ets_poll_stop(poll, ETS_PULL_BAD_RESPONSE, status);
}

/* The payload of the shared file: the full image, unless a patch was published alone. */
static bool fetch_shared(ets_poll *poll)
{
    ets_site_select_shared(&poll->package);
    if (!download(poll)) {
        return false;
    }
    if (check_stored(poll)) {
        return true;
    }
    if (poll->report.result == ETS_PULL_BAD_RESPONSE &&
        ++ets_history_of(poll->pull, target_of(poll))->bad_downloads >= BAD_DOWNLOADS_MAX) {
        refuse(poll, poll->report.error);
    }
    return false;
}

/* Falls back within this poll, since a device that sleeps between polls remembers nothing. */
static bool fetch_patch(ets_poll *poll)
{
    ets_site_select_patch(&poll->package, &poll->pull->patch);
    for (uint32_t tries = 0; tries < BAD_DOWNLOADS_MAX; tries++) {
        if (download(poll) && check_stored(poll)) {
            return true;
        }
        if (poll->report.result != ETS_PULL_BAD_RESPONSE || ets_http_server_is_busy(&poll->http)) {
            return false;
        }
    }
    return fetch_shared(poll);
}

bool ets_poll_download(ets_poll *poll, const ets_pull_offer *offer)
{
    ets_pull *pull = poll->pull;
    const ets_http_result result = ets_poll_take_in_hand(poll, offer);
    if (result != ETS_HTTP_OK) {
        ets_history_of(pull, offer->target)->is_ours = false;
        return ets_poll_stop_for_http(poll, result);
    }
    poll->package =
        (ets_site_package){.http = &poll->http, .offer = &pull->offer, .tail = &pull->tail};
    ets_site_select_shared(&poll->package);
    if (!check_envelope(poll)) {
        return false;
    }
    /* A full image that has been begun is what an earlier poll fell back on. */
    const bool by_patch = ETS_DELTAS && pull->patch.stored_size != 0 &&
                          !ets_poll_needs_full_image(poll, offer) &&
                          !ets_slot_begins(offer->target, offer->header);
    return by_patch ? fetch_patch(poll) : fetch_shared(poll);
}

bool ets_slot_holds(const ets_pull_offer *offer)
{
    const uint32_t limit = ets_update_limit_of(offer->target);
    ets_release stored;
    return ets_check_stored_update_of(offer->target, limit, &stored) == ETS_OK &&
           memcmp(stored.image_digest, offer->image_digest, sizeof stored.image_digest) == 0;
}

bool ets_poll_request(ets_poll *poll, uint32_t target)
{
    const ets_status status = ets_request_update_of(target, poll->pull->config.permanent);
    if (status == ETS_OK) {
        ets_poll_stop(poll, ETS_PULL_READY, ETS_OK);
        return true;
    }
    /* The trailer needs an erase, and it may share its sector with the package: start again. */
    const ets_status discarded = ets_slot_discard(target);
    return ets_poll_stop(poll, ETS_PULL_FLASH_FAILED, discarded == ETS_OK ? status : discarded);
}
