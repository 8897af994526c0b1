/* The bootloader and the example application. generate_map.py writes FLASH and RAM for each. */
ENTRY(ets_start)

SECTIONS {
    .text : {
        KEEP(*(.vectors))
        *(.text .text.* .rodata .rodata.*)
        . = ALIGN(4);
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

    ets_stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
