/* A poll of a device that has several images, or a bootloader that can be replaced.
 *
 * It requests one group of updates: the bootloader's, or those that the site offers in sets, or one
 * other image's. A group is a mask of places. An image's place is its number. */
#include "slot.h"
#include "steps.h"

#define BOOTLOADER_PLACE ETS_IMAGES

/* What is to be installed. */
typedef struct {
    ets_pull_offer offers[ETS_PULL_TARGETS];
    uint32_t pending;  /* the places that have an offer above */
    uint32_t together; /* the places of every set that one of those is in */

    /* The most telling report so far. */
    ets_pull_report report;
    uint8_t target;
} agenda;

static bool has(uint32_t group, uint32_t place)
{
    return (group >> place & 1) != 0;
}

static uint32_t target_at(uint32_t place)
{
    return place == BOOTLOADER_PLACE ? ETS_TARGET_BOOTLOADER : place;
}

/* The results that make the client back off come before those that do not. */
static int weight(ets_pull_result result)
{
    switch (result) {
    case ETS_PULL_NO_RELEASE:
        return 0;
    case ETS_PULL_UP_TO_DATE:
        return 1;
    case ETS_PULL_FAILED_BEFORE:
    case ETS_PULL_REFUSED:
        return 2;
    case ETS_PULL_READY:
        return 4;
    default:
        return 3;
    }
}

/* Of equal reports the last counts, which is the lowest target's. */
static void note_report(agenda *plan, const ets_poll *poll)
{
    if (weight(poll->report.result) >= weight(plan->report.result)) {
        plan->report = poll->report;
        plan->target = poll->target;
    }
}

static uint32_t places_of_set(const ets_index *index, uint32_t set)
{
    uint32_t places = 0;
    for (uint32_t i = 0; i < index->count; i++) {
        if (set != 0 && index->entries[i].set == set) {
            places |= 1U << index->entries[i].offer.target;
        }
    }
    return places;
}

/* Not inlined, so that the index is off the stack before a signature is checked. */
__attribute__((noinline)) static bool make_agenda(ets_poll *poll, agenda *plan)
{
    ets_index index;
    if (!ets_poll_read_index(poll, &index)) {
        note_report(plan, poll);
        return false;
    }
    for (uint32_t place = ETS_PULL_TARGETS; place-- > 0;) {
        ets_index_entry chosen;
        ets_version bootloader;
        if (place == BOOTLOADER_PLACE && ets_bootloader_version(&bootloader) != ETS_OK) {
            continue; /* this device's cannot be replaced */
        }
        poll->report.version = (ets_version){0};
        poll->target = (uint8_t)target_at(place);
        if (ets_poll_choose(poll, &index, target_at(place), &chosen)) {
            plan->offers[place] = chosen.offer;
            plan->pending |= 1U << place;
            plan->together |= places_of_set(&index, chosen.set);
            continue;
        }
        note_report(plan, poll);
        /* Without this target's answer we cannot tell whether a set is whole. */
        if (poll->report.result == ETS_PULL_LINK_FAILED ||
            poll->report.result == ETS_PULL_BAD_RESPONSE) {
            return false;
        }
    }
    return true;
}

/* A revert seldom says which image was at fault, so one new member earns a set another try. */
static bool is_worth_trying(ets_poll *poll, const agenda *plan, uint32_t group)
{
    bool is_new = false;
    for (uint32_t place = ETS_PULL_TARGETS; place-- > 0;) {
        if (!has(group, place)) {
            continue;
        }
        if (!ets_poll_was_not_refused(poll, &plan->offers[place])) {
            return false;
        }
        is_new = is_new || ets_poll_is_new(poll, &plan->offers[place]);
    }
    for (uint32_t place = 0; !is_new && place < ETS_PULL_TARGETS; place++) {
        if (has(group, place) && !ets_poll_was_not_reverted(poll, &plan->offers[place])) {
            return false;
        }
    }
    return true;
}

/* What an earlier poll has stored costs no request. */
static bool store(ets_poll *poll, const ets_pull_offer *offer)
{
    ets_poll_name(poll, offer);
    const bool stored = !ets_poll_needs_full_image(poll, offer) &&
                        ets_can_request_update_of(offer->target) && ets_slot_holds(offer);
    return stored || ets_poll_download(poll, offer);
}

/* Leaves the bootloader no package of a set that could not be requested whole. */
static void cancel(ets_poll *poll, uint32_t group)
{
    for (uint32_t place = 0; place < ETS_PULL_TARGETS; place++) {
        const ets_status status = has(group, place) ? ets_slot_discard(target_at(place)) : ETS_OK;
        if (status != ETS_OK) {
            poll->report.error = status;
        }
    }
}

static void update(ets_poll *poll, const agenda *plan, uint32_t group)
{
    if (!is_worth_trying(poll, plan, group)) {
        return;
    }
    for (uint32_t place = ETS_PULL_TARGETS; place-- > 0;) {
        if (has(group, place) && !store(poll, &plan->offers[place])) {
            return;
        }
    }
    const bool are_images = ETS_IMAGES > 1 && !has(group, BOOTLOADER_PLACE);
    const ets_status status = are_images ? ets_check_dependencies(group) : ETS_OK;
    if (status != ETS_OK) {
        ets_poll_stop(poll, status == ETS_ERR_FLASH ? ETS_PULL_FLASH_FAILED : ETS_PULL_REFUSED,
                      status);
        return;
    }
    for (uint32_t place = ETS_PULL_TARGETS; place-- > 0;) {
        if (has(group, place) && !ets_poll_request(poll, target_at(place))) {
            cancel(poll, group & ~(1U << place));
            return;
        }
    }
}

/* The bootloader goes first, since an application may need the new one. An application is likelier
 * to need another image than the other way round, so it goes last. */
static uint32_t next_group(const agenda *plan)
{
    const uint32_t in_sets = plan->pending & plan->together;
    if (in_sets != 0 && !has(plan->pending, BOOTLOADER_PLACE)) {
        return in_sets;
    }
    uint32_t group = 1U << BOOTLOADER_PLACE;
    while ((plan->pending & group) == 0) {
        group >>= 1;
    }
    return group;
}

void ets_poll_every_target(ets_poll *poll)
{
    agenda plan = {.report = {.result = ETS_PULL_NO_RELEASE, .error = ETS_OK}};
    bool going = make_agenda(poll, &plan);
    while (going && plan.pending != 0) {
        const uint32_t group = next_group(&plan);
        plan.pending &= ~group;
        update(poll, &plan, group);
        note_report(&plan, poll);
        going =
            poll->report.result != ETS_PULL_READY && poll->report.result != ETS_PULL_LINK_FAILED;
    }
    poll->report = plan.report;
    poll->target = plan.target;
}
