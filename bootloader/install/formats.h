/* What each package format does in its own way. ETS_IN_FORMAT_2() chooses between the two. */
#ifndef ETS_INSTALL_FORMATS_H
#define ETS_INSTALL_FORMATS_H

#include "install/copy.h"
#include "payload/stream.h"

/* Gives `plan` the new image and the encrypted old one, and carries it out. */
ETS_MUST_CHECK ets_status ets_format_1_swap(ets_job *job, ets_copy_plan *plan);
ETS_MUST_CHECK ets_status ets_format_2_swap(ets_job *job, ets_copy_plan *plan);

/* One try at ets_backup_check(). */
ETS_MUST_CHECK ets_status ets_format_1_check_backup(const ets_job *job, uint32_t saved);
ETS_MUST_CHECK ets_status ets_format_2_check_backup(ets_job *job, uint32_t saved);

/* Copies the backup over the primary slot, from the journal's step. */
ETS_MUST_CHECK ets_status ets_format_1_restore(ets_job *job);
ETS_MUST_CHECK ets_status ets_format_2_restore(ets_job *job);

/* Readies the job's links for an update's body. */
void ets_format_2_reset_links(ets_job *job);

/* Opens `reader`, which is zeros but for its piece, on the update's image: the package's, or the
 * staged one if there is that note. */
void ets_format_2_open_image(ets_stream_reader *reader, ets_job *job, const ets_shape *shape,
                             const ets_note *staged);

#endif
