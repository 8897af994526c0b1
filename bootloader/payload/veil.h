/* Hides secrets that must stay in RAM while the secondary slot is written.
 *
 * A fault can make one write take its bytes from the wrong part of RAM. The veil is random and as
 * long as a write, so however often it repeats, it is a one-time pad for those bytes. */
#ifndef ETS_PAYLOAD_VEIL_H
#define ETS_PAYLOAD_VEIL_H

#include "store/flash.h"

/* Keep it at least a write's length away from what it hides. */
typedef struct {
    uint32_t words[ETS_COPY_SIZE / 4];
} ets_veil;

ETS_MUST_CHECK ets_status ets_veil_make(ets_veil *veil);

/* Puts the veil on, or takes it off. `secret` is aligned to a word, and `size` is a multiple of 8.
 */
void ets_veil_toggle(const ets_veil *veil, void *secret, size_t size);

#endif
