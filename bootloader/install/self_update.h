/* Replacing the bootloader. This side makes the copies and writes the order, and stage 0 carries it
 * out. docs/self-update.md follows the steps. No application runs between them. */
#ifndef ETS_INSTALL_SELF_UPDATE_H
#define ETS_INSTALL_SELF_UPDATE_H

#include "install/job.h"

/* With the update's keys open: puts the new bootloader and the old one behind the package, checks
 * the new one, and writes the order. On success it gives ETS_ERR_UNFINISHED, so that the port
 * resets.
 */
ETS_MUST_CHECK ets_status ets_self_update_order(ets_job *job, const ets_note *staged);

/* At the start of a boot. If this bootloader is on trial it tests itself, and gives
 * ETS_ERR_UNFINISHED. If a trial has ended it records the outcome. `loaded` is how loading the
 * state went. */
ETS_MUST_CHECK ets_status ets_self_update_resume(ets_job *job, ets_status loaded);

/* Records the bootloader's outcome, and withdraws the request. */
ETS_MUST_CHECK ets_status ets_self_update_conclude(ets_job *job, ets_action action,
                                                   const ets_version *version, ets_status error);

/* Shared by the two files of this. `order` is a stored one, or all of it but its check. */
void ets_order_check(uint8_t check[ETS_SHA256_SIZE], const void *order);

/* Writes one of the mailbox's flags, with an error or ETS_OK. */
ETS_MUST_CHECK ets_status ets_set_flag(uint32_t flag, ets_status error);

#endif
