/* Stage 0's first instructions and its last. While the MPU is off, no branch takes its address from
 * a register or from RAM, so a flipped bit cannot lead into a slot. */
#include "approvals.h"
#include "port/cortex-m/cortex_m.h"

    .syntax unified
    .thumb

    .macro approved number, value
    ldr r1, [r0, #4 * \number]
    ldr r2, =\value
    cmp r1, r2
    bne.w ets_reset
    .endm

    .section .vectors, "ax", %progbits
vectors:
    .word STAGE0_RAM + (1 << STAGE0_RAM_LOG2)
    .word ets_start
    .word ets_reset /* NMI */
    .word ets_reset /* HardFault. The other faults are off after a reset, so they arrive as one. */

/* A stray return cannot land behind the checks, since this runs only once the MPU is off. */
handover:
    ldr r0, =STAGE0_RAM
    approved APPROVAL_STEP, STEP_APPROVED
    approved APPROVAL_AREA, AREA_APPROVED
    approved APPROVAL_LOCK, STAGE0_MAILBOX_ADDRESS

    /* Leave the MPU as a reset does. */
    ldr r2, =MPU_CTRL
    movs r1, #0
    movs r3, #7
1:  str r3, [r2, #4]
    str r1, [r2, #8]
    str r1, [r2, #12]
    subs r3, #1
    bpl 1b

    /* The bootloader's vector table is on the next page, within reach of the pc. */
    ldr r2, =SCB_VTOR
    mov r1, #STAGE0_PAGE
    str r1, [r2]
    dsb
    ldr.w r1, vectors + STAGE0_PAGE
    msr msp, r1
    ldr.w pc, vectors + STAGE0_PAGE + 4
    udf #0 /* in case that load is skipped */
    .ltorg
    .org 1 << HANDOVER_LOG2, 0xde /* udf */

    .section .text.ets_start, "ax", %progbits
    .global ets_start
    .type ets_start, %function
ets_start:
    /* Twice, in case one instruction is skipped. A fault must not meet what an application left. */
    .rept 2
#include "port/chips/nrf52/power_ram.inc"
    .irp register, r0, r1, r2, r3, r4, r5, r6, r7
    movs \register, #0
    .endr
    mov r8, #STAGE0_RAM
    add r9, r8, #1 << STAGE0_RAM_LOG2
1:  stm r8!, {r0-r7}
    cmp r8, r9
    blo 1b
    .endr
    b ets_stage0_main
    udf #0
    .size ets_start, . - ets_start

/* _Noreturn void ets_stage0_leave(void) */
    .global ets_stage0_leave
    .type ets_stage0_leave, %function
ets_stage0_leave:
    ldr r2, =MPU_CTRL
    movs r1, #0
    str r1, [r2]
    dsb
    isb
    b.w handover
    udf #0
    .size ets_stage0_leave, . - ets_stage0_leave
    .ltorg
