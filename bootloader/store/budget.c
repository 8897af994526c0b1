#include "store/budget.h"

#include <string.h>

#include "store/anchors.h"
#include "store/flash.h"

/* What all added anchors together may spend. It bounds a thief of the root, who can add any number.
 */
#define ADDED_ANCHORS_BUDGET (8U * ETS_BUDGET)

/* The place that is charged for this one's failures. A thief gains nothing by adding anchors, since
 * they draw on their sponsor's budget. Those that the root adds have their own, so that their thief
 * cannot spend the root's. */
static uint32_t account_of(const ets_state *state, uint32_t place)
{
    if (ETS_ADD_TRUST) {
        const ets_identity *identity = ets_port_identity();
        uint32_t root = identity->anchor_count; /* 1 more than its place, as a sponsor is */

        while (root > 0 && !ets_is_post_quantum(identity->anchors[root - 1].alg)) {
            root--;
        }
        for (unsigned depth = 0; depth < ETS_ANCHORS_MAX; depth++) {
            const uint32_t sponsor = ets_sponsor(state, place);

            place = sponsor == 0 || sponsor == root ? place : (sponsor - 1) % ETS_ANCHORS_MAX;
        }
    }
    return place;
}

static uint32_t left_of(uint32_t budget, uint32_t spent)
{
    return spent < budget ? budget - spent : 0;
}

uint32_t ets_budget_left(const ets_state *state, uint32_t place)
{
    const ets_failures *failures = &state->notes[ETS_NOTE_FAILURES].failures;
    const uint32_t account = account_of(state, place);
    const uint32_t left = left_of(ETS_BUDGET, failures->of_place[account]);

    return ets_sponsor(state, account) == 0
               ? left
               : ets_min(left, left_of(ADDED_ANCHORS_BUDGET, failures->of_all_added));
}

/* Adds 1, 0 or -1 to an account, and writes that with the attempt's note. */
static ets_status count(ets_state *state, ets_note_kind attempt, uint32_t account, int change)
{
    ets_note *note = &state->notes[ETS_NOTE_FAILURES];
    ets_failures *failures = &note->failures;

    failures->of_place[account] = (uint8_t)(failures->of_place[account] + change);
    if (ets_sponsor(state, account) != 0) {
        failures->of_all_added = (uint8_t)(failures->of_all_added + change);
    }
    note->number = 1;
    state->unsaved |= 1U << ETS_NOTE_FAILURES | 1U << attempt;
    return ets_state_save_notes(state);
}

ets_status ets_budget_charge(ets_state *state, ets_attempt *attempt, uint32_t place)
{
    ets_note *open = &state->notes[ETS_NOTE_ATTEMPTS];
    uint32_t spare = 0;
    uint32_t least = UINT32_MAX;

    for (uint32_t i = ETS_OPEN_ATTEMPTS_MAX; i-- > 0;) {
        const uint32_t account = (open[i].number - 1) % ETS_ANCHORS_MAX;
        /* With no note free, the lowest anchor's is forgotten: a thief must not drop the spare's.
         */
        const uint32_t worth = open[i].number == 0 ? 0 : 1 + ets_rank(state, account);

        if (worth <= least) {
            least = worth;
            spare = i;
        }
        if (worth != 0 && memcmp(open[i].value, attempt->id, sizeof attempt->id) == 0) {
            attempt->kind = ETS_NOTE_ATTEMPTS + i;
            attempt->repeated = true;
            /* Its record may have been cut at the very end, and read as torn later. */
            return count(state, attempt->kind, account, 0);
        }
    }
    if (ets_budget_left(state, place) == 0) {
        return ETS_ERR_BUDGET;
    }
    const uint32_t account = account_of(state, place);

    attempt->kind = ETS_NOTE_ATTEMPTS + spare;
    attempt->repeated = false;
    memcpy(open[spare].value, attempt->id, sizeof attempt->id);
    open[spare].number = account + 1;
    return count(state, attempt->kind, account, 1);
}

ets_status ets_budget_refund(ets_state *state, const ets_attempt *attempt)
{
    ets_note *note = &state->notes[attempt->kind];
    const uint32_t account = (note->number - 1) % ETS_ANCHORS_MAX;

    memset(note, 0, sizeof *note);
    return count(state, attempt->kind, account, -1);
}
