/* What the client's files share: a target's areas and its state. */
#ifndef ETS_APP_TARGET_H
#define ETS_APP_TARGET_H

#include "ets/app.h"
#include "store/slots.h"
#include "store/state.h"

/* The image whose slots and state area a target uses. The device must have the target. */
static inline uint32_t ets_image_of(uint32_t target)
{
    return target < ETS_IMAGES ? target : 0;
}

typedef struct {
    ets_state own;
    ets_state main[ETS_IMAGES > 1 ? 1 : 0];
} ets_target_state;

/* The state as it is stored. ETS_ERR_TARGET if the device lacks the target. */
ETS_MUST_CHECK ets_status ets_target_load(ets_target_state *state, uint32_t target);

/* A confirmation is committed at the next boot, before any update is looked at. This gives the
 * state as it will then be. `scratch` is working memory. */
ETS_MUST_CHECK ets_status ets_target_foresee(ets_target_state *state, uint32_t target,
                                             ets_package *scratch);

#endif
