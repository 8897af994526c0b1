/* For OPTIMIZE=size: memcpy and memset by the byte. */
    .syntax unified
    .thumb

/* void *memcpy(void *to, const void *from, size_t size) */
    .section .text.memcpy, "ax", %progbits
    .global memcpy
    .type memcpy, %function
memcpy:
    cbz r2, 1f
0:  subs r2, #1
    ldrb r3, [r1, r2]
    strb r3, [r0, r2]
    bne 0b
1:  bx lr
    .size memcpy, . - memcpy

/* void *memset(void *to, int byte, size_t size) */
    .section .text.memset, "ax", %progbits
    .global memset
    .type memset, %function
memset:
    cbz r2, 1f
0:  subs r2, #1
    strb r1, [r0, r2]
    bne 0b
1:  bx lr
    .size memset, . - memset
