/* Stage 0 is the flash's first page, and has no variables. */
ENTRY(ets_start)

MEMORY {
    FLASH (rx) : ORIGIN = 0, LENGTH = 4K
}

SECTIONS {
    .text : {
        KEEP(*(.vectors))
        *(.text .text.* .rodata .rodata.*)
        . = ALIGN(4);
    } > FLASH

    .variables : { *(.data .data.* .bss .bss.* COMMON) }
    ASSERT(SIZEOF(.variables) == 0, "nothing sets up variables in stage 0")

    /DISCARD/ : { *(.ARM.exidx*) }
}
