/* Writing a package into the primary slot, in steps that can each be done again after a cut. */
#ifndef ETS_INSTALL_COPY_H
#define ETS_INSTALL_COPY_H

#include <stdbool.h>
#include <stdint.h>

#include "install/job.h"

typedef struct {
    ets_phase phase;          /* what the journal must say is under way */
    const ets_source *image;  /* its limit is its size */
    uint32_t extent;          /* how many bytes the steps span: the same at every resume */
    ets_shape to_save;        /* the old image, to be saved before it is overwritten; or zeros */
    bool confirmed;           /* what the trailer is to say */
    bool fresh;               /* no step of ours can have been cut in the secondary slot */
    const ets_source *backup; /* the old image, encrypted; read only if that is to be saved */
    /* May be NULL. It is called with `image` before a stride's step is recorded. */
    void (*finish_step)(const ets_source *image, uint32_t step);
} ets_copy_plan;

/* Carries on from the journal's step. With n strides in `extent`:
 *
 *   2i      primary stride i → secondary stride i, if it is to be saved
 *   2i + 1  the image's stride i → primary stride i
 *   2n      the primary's last sector: the rest of the image, and the trailer
 *
 * A step erases only what an earlier, recorded step has made redundant. */
ETS_MUST_CHECK ets_status ets_copy(ets_job *job, const ets_copy_plan *plan);

/* How much of the old image is in the secondary slot, by the journal's count of steps. */
uint32_t ets_copy_saved(const ets_job *job);

#endif
