/* stage0.ld puts this at the start of the flash. */
    .section .ets_stage0, "a", %progbits
    .incbin "ets_stage0.bin"
