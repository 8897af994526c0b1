/* How a state area keeps the added anchors: in the tail of its bank. Nothing here needs the
 * identity area, so an application that only reads the state links none of that. */
#ifndef ETS_STORE_TAIL_H
#define ETS_STORE_TAIL_H

#include "store/state.h"

#define ETS_LOG_END ((uint32_t)sizeof(ets_record)) /* the erased bytes that start the tail */

/* The size of the key of the anchor at this offset in the application's state area. */
uint32_t ets_stored_key_size(uint32_t offset);

/* How much of the tail an anchor takes. */
uint32_t ets_stored_anchor_size(size_t key_size);

/* Finds the added anchors in the bank's tail. */
ETS_MUST_CHECK ets_status ets_anchors_locate(ets_state *state);

/* Copies them from where they are to that tail, or else compares the two. */
ETS_MUST_CHECK ets_status ets_anchors_put_tail(const ets_state *state, bool copy);

/* Nothing that was known of a place's last holder holds for the next. Only a new bank can lower a
 * mark, so the next record starts one. */
void ets_forget_place(ets_state *state, uint32_t place);

/* Gives another image's state the revocations and the changes of place of its main state. */
void ets_anchors_follow_main(ets_state *state);

#endif
