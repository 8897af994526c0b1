/* The bootloader's memcpy and memset. newlib's take 470 bytes, and are no quicker on whole blocks.
 * Both go by 16 bytes if the pointers are aligned, and else by the byte. */
    .syntax unified
    .thumb

/* void *memcpy(void *to, const void *from, size_t size) */
    .section .text.memcpy, "ax", %progbits
    .global memcpy
    .type memcpy, %function
memcpy:
    push {r0, r4, r5, lr}
    orr r3, r0, r1
    lsls r3, #30
    bne 2f
    b 1f
0:  ldm r1!, {r3, r4, r5, lr}
    stm r0!, {r3, r4, r5, lr}
1:  subs r2, #16
    bhs 0b
    adds r2, #16
2:  cbz r2, 4f
3:  subs r2, #1
    ldrb r3, [r1, r2]
    strb r3, [r0, r2]
    bne 3b
4:  pop {r0, r4, r5, pc}
    .size memcpy, . - memcpy

/* void *memset(void *to, int byte, size_t size) */
    .section .text.memset, "ax", %progbits
    .global memset
    .type memset, %function
memset:
    push {r0, r4, r5, lr}
    lsls r3, r0, #30
    bne 2f
    uxtb r1, r1
    mov r3, #0x01010101
    muls r1, r3
    mov r3, r1
    mov r4, r1
    mov r5, r1
    b 1f
0:  stm r0!, {r1, r3, r4, r5}
1:  subs r2, #16
    bhs 0b
    adds r2, #16
2:  cbz r2, 4f
3:  subs r2, #1
    strb r1, [r0, r2]
    bne 3b
4:  pop {r0, r4, r5, pc}
    .size memset, . - memset
