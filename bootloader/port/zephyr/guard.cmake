# CONFIG_ETSBOOT_MPU: the bare-metal port's MPU setup and jump, with a map from the devicetree.
set(cpu "${ETS_ROOT}/bootloader/port/cortex-m")

etsboot_partition(boot_partition boot_offset boot_size)
if(CONFIG_ETSBOOT_SELF_UPDATE) # neither stage 0 nor the mailbox executes here
  math(EXPR boot_offset "${boot_offset} + ${CONFIG_ROM_START_OFFSET}")
  math(EXPR boot_size "${boot_size} - ${CONFIG_ROM_START_OFFSET} - ${CONFIG_ROM_END_OFFSET}")
endif()
etsboot_partition(ets_key_partition key_offset key_size)

if(CONFIG_CPU_HAS_DCACHE AND CONFIG_DCACHE)
  message(WARNING "etsboot: the data cache keeps pieces of the key, and shows AES's lookups in its "
    "timing. Set CONFIG_DCACHE=n in sysbuild/mcuboot.conf.")
endif()

if(CONFIG_ARMV8_M_MAINLINE)
  set(regions "")
  zephyr_library_sources("${port}/guard_v8.c")
else()
  set(stack_guards 1)
  # The window for writes is set by address, which a slot on another chip does not have.
  dt_nodelabel(key NODELABEL ets_key_partition REQUIRED)
  dt_nodelabel(secondary NODELABEL slot1_partition REQUIRED)
  cmake_path(GET key PARENT_PATH internal_partitions)
  cmake_path(IS_PREFIX internal_partitions "${secondary}" all_internal)
  set(read_only_size 0)
  if(all_internal)
    math(EXPR read_only_size "${CONFIG_FLASH_SIZE} * 1024")
  endif()

  execute_process(
    COMMAND "${PYTHON_EXECUTABLE}" "${cpu}/mpu_regions.py" ${CONFIG_FLASH_BASE_ADDRESS} ${read_only_size}
      ${boot_offset} ${boot_size} ${key_offset} ${key_size} ${stack_guards}
    RESULT_VARIABLE failed OUTPUT_VARIABLE regions ERROR_VARIABLE reason)
  if(failed)
    message(FATAL_ERROR "etsboot: ${reason}To do without the MPU, set CONFIG_ETSBOOT_MPU=n.")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${cpu}/mpu_regions.py")
  zephyr_library_sources("${cpu}/mpu.c")
endif()
configure_file("${port}/map.h.in" map/map.h @ONLY)

# The last two may have a power_ram.inc.
zephyr_library_include_directories(
  "${CMAKE_CURRENT_BINARY_DIR}/map" ${CONFIG_ETSBOOT_BOARD_FOLDER} ${chip_family})
zephyr_library_sources("${port}/guard.c" "${port}/guard_ends.S" "${cpu}/handover.S")
zephyr_ld_options(-Wl,--wrap=z_arm_clear_arm_mpu_config)
zephyr_linker_sources(SECTIONS "${port}/guard.ld")
