/* Several images, installed, tried and reverted as one. docs/images.md gives the rules.
 *
 * Each image has a journal of its own, which names the set's members. Images are installed in
 * rising order, and confirmed or reverted in falling order. So the first member, whose trailer
 * confirms the set, is the last to leave its trial, and the journals together always tell what to
 * do next. */
#ifndef ETS_INSTALL_SET_H
#define ETS_INSTALL_SET_H

#include "install/job.h"

/* Bit n stands for image n. */
typedef uint32_t ets_image_set;

#define ETS_SET_IS_PERMANENT 256U /* in the number of ETS_NOTE_SET */

typedef struct {
    ets_job *job;   /* on one image at a time */
    ets_state main; /* the application's state, while the job is on another image */
    /* As ets_set_survey() found them: */
    ets_image_set installing;
    ets_image_set on_trial;
    ets_image_set reverting;
    ets_image_set begun;     /* on trial, or with a step of its swap done */
    ets_image_set requested; /* idle, and with a request */
    ets_image_set confirmed; /* idle after a confirmation */
    ets_image_set kept;      /* idle after a revert that could not be done */
    uint32_t note;           /* the set of any image that is not idle */
} ets_set;

/* Ends the work that an earlier boot began, and installs what is requested. Leaves the job on the
 * application, with its primary slot checked, unless it gives ETS_ERR_UNFINISHED. */
ETS_MUST_CHECK ets_status ets_set_work(ets_job *job);

/* Shared by the files of this. */

static inline bool ets_has(ets_image_set images, uint32_t image)
{
    return (images >> image & 1U) != 0;
}

static inline uint32_t ets_first_of(ets_image_set images)
{
    return (uint32_t)__builtin_ctz(images);
}

/* Turns the job to an image. The second also checks its primary slot, unless that is in a swap. */
ETS_MUST_CHECK ets_status ets_set_load(ets_set *set, uint32_t image);
ETS_MUST_CHECK ets_status ets_set_select(ets_set *set, uint32_t image);

ETS_MUST_CHECK ets_status ets_set_survey(ets_set *set);

/* Passes each member through the gate, and checks every dependency that the set bears on. It reads
 * no key. `versions` gets what each member claims, and after an error `culprit` is the one to
 * blame.
 */
ETS_MUST_CHECK ets_status ets_set_check(ets_set *set, ets_image_set members, uint32_t *culprit,
                                        ets_version versions[ETS_IMAGES]);

/* Confirms or reverts the images on trial. With an error for `why` it reverts them. */
ETS_MUST_CHECK ets_status ets_set_end_trial(ets_set *set, ets_status why);

#endif
