# The port inside MCUboot. No file of MCUboot's is changed: it calls the port through its hooks,
# and the linker diverts the few functions for which it has none.
set(port "${CMAKE_CURRENT_LIST_DIR}")

zephyr_library_sources(
  "${port}/hook.c" "${port}/interrupts.c" "${port}/log.c" "${port}/pages.c" "${port}/watchdog.c")
zephyr_library_link_libraries(MCUBOOT_BOOTUTIL)
zephyr_ld_options(-Wl,--wrap=boot_go)

dt_nodelabel(primary NODELABEL slot0_partition REQUIRED)
dt_nodelabel(secondary NODELABEL slot1_partition REQUIRED)
cmake_path(GET primary PARENT_PATH internal_partitions)
cmake_path(IS_PREFIX internal_partitions "${secondary}" all_internal)
if(NOT all_internal)
  zephyr_library_sources("${port}/external.c")
endif()

# The chip's locks have the bare-metal port's interface.
zephyr_library_include_directories(
  "${ETS_ROOT}/bootloader/port/baremetal" "${ETS_ROOT}/bootloader/port/cortex-m")

if(CONFIG_ETSBOOT_SELF_UPDATE)
  include("${port}/self_update.cmake")
endif()

if(CONFIG_ETSBOOT_MPU)
  include("${port}/guard.cmake")
else()
  message(WARNING "etsboot: CONFIG_ETSBOOT_MPU is off in the bootloader, so one glitch could read "
    "the key or start foreign code. See \"Inside the bootloader\" in ${ETS_ROOT}/docs/zephyr.md.")
  zephyr_library_sources("${port}/guard_none.c")
endif()

if(CONFIG_MCUBOOT_SERIAL)
  zephyr_library_sources("${port}/recovery.c")
  zephyr_ld_options(-Wl,--wrap=flash_area_id_from_direct_image -Wl,--wrap=boot_console_init)
endif()
