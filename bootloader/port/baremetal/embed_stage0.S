/* Puts stage 0 into the bootloader's ELF file, so that every form of that holds both. */
    .section .stage0, "a", %progbits
    .incbin "stage0.bin"
