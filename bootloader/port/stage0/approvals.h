/* What nrf52.c leaves at the start of RAM, and start.S requires before it starts the bootloader.
 * Each word comes from another call, so no one fault can supply them all. */
#ifndef ETS_STAGE0_APPROVALS_H
#define ETS_STAGE0_APPROVALS_H

#define STAGE0_RAM 0x20000000
#define STAGE0_RAM_LOG2 11 /* these words, and the stack */

#define APPROVAL_STEP 0 /* the upper half of ets_stage0_step()'s result */
#define APPROVAL_AREA 1 /* ets_stage0_may_start()'s result */
#define APPROVAL_LOCK 2 /* the end of what the ACL was found to lock */

#define STEP_APPROVED 0x3a95
#define AREA_APPROVED 0x5ac3a53c

/* The vector table and the handover, which the MPU keeps from running. */
#define HANDOVER_LOG2 8

#endif
