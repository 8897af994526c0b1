/* The bootloader and applications. generate_map.py writes FLASH, RAM and the stack's size. */
ENTRY(ets_start)

SECTIONS {
    .stage0 0 : { KEEP(*(.stage0)) } /* empty, except in a bootloader that has one */

    .text : {
        KEEP(*(.vectors))
        *(SORT_BY_ALIGNMENT(.text*)) /* which saves padding */
        *(SORT_BY_ALIGNMENT(.rodata*))
        . = ALIGN(4);
        ets_constructors_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
        KEEP(*(.init_array))
        ets_constructors_end = .;
    } > FLASH

    .ARM.exidx : { *(.ARM.exidx*) } > FLASH

    .data : ALIGN(4) {
        ets_data_start = .;
        *(.data .data.*)
        . = ALIGN(4);
        ets_data_end = .;
    } > RAM AT > FLASH
    ets_data_source = LOADADDR(.data);

    .bss (NOLOAD) : {
        *(.bss .bss.* COMMON)
        . = ALIGN(4);
        ets_bss_end = .;
    } > RAM
    PROVIDE(end = ets_bss_end); /* where the C library's heap starts */

    ets_stack_top = MIN(ALIGN(ets_bss_end, 8) + ets_stack_size, ORIGIN(RAM) + LENGTH(RAM));
}
