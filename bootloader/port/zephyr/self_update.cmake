# CONFIG_ETSBOOT_SELF_UPDATE: stage 0 goes into the page that Zephyr leaves before the vector table,
# so that zephyr.hex holds both.
include("${ETS_ROOT}/bootloader/port/stage0/stage0.cmake")

set(page 4096)
if(NOT CONFIG_ROM_START_OFFSET EQUAL page OR NOT CONFIG_ROM_END_OFFSET EQUAL page)
  message(FATAL_ERROR "etsboot: stage 0 and its mailbox need CONFIG_ROM_START_OFFSET and "
    "CONFIG_ROM_END_OFFSET of 0x1000 in the bootloader.")
endif()

etsboot_partition(boot_partition boot_offset boot_size)
etsboot_partition(ets_key_partition key_offset key_size)
etsboot_partition(slot1_partition slot_offset slot_size)
if(CONFIG_MCUBOOT_SERIAL AND boot_size LESS_EQUAL 81920)
  message(WARNING "etsboot: a bootloader with self-update and serial recovery seldom fits this map. "
    "For new devices, name a larger one in SB_CONFIG_ETSBOOT_BOARD, such as \"nrf52840dk-large\".")
endif()
math(EXPR flash_size "${CONFIG_FLASH_SIZE} * 1024")
math(EXPR mailbox "${boot_size} - ${page}")
ets_stage0(ets_stage0 FLASH_SIZE ${flash_size} MAILBOX ${mailbox}
  KEY ${key_offset} ${key_size} SLOT ${slot_offset} ${slot_size})

add_dependencies(etsboot ets_stage0)
zephyr_library_sources("${port}/embed_stage0.S")
set_source_files_properties("${port}/embed_stage0.S" PROPERTIES
  OBJECT_DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/ets_stage0.bin"
  INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")
zephyr_linker_sources(ROM_START SORT_KEY 0 "${port}/stage0.ld") # before Zephyr's padding
