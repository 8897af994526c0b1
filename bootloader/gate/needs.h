/* The dependencies among a device's images. The bootloader judges a set by this rule, and the
 * application foretells that. */
#ifndef ETS_GATE_NEEDS_H
#define ETS_GATE_NEEDS_H

#include "gate/gate.h"

/* An image as it will be once the set is installed. */
typedef struct {
    ets_anchor_set signers; /* none if the image is absent */
    ets_version version;
    ets_needs needs;
} ets_future_image;

/* `members` has bit n if image n is in the set. After an error, `culprit` is one of them.
 */
ETS_MUST_CHECK ets_status ets_check_needs(const ets_future_image images[ETS_IMAGES],
                                          uint32_t members, uint32_t *culprit);

#endif
