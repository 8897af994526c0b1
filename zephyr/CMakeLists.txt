# Adds the core to an image, with the bootloader's port or the application's library.
if(NOT CONFIG_ETSBOOT)
  return()
endif()

# A partition's place in its flash. From Zephyr 4.4 on, dt_reg_addr() may give an address instead.
function(etsboot_partition label offset size)
  dt_nodelabel(node NODELABEL ${label} REQUIRED)
  dt_prop(reg PATH "${node}" PROPERTY reg REQUIRED)
  list(POP_FRONT reg start length)
  set(${offset} ${start} PARENT_SCOPE)
  set(${size} ${length} PARENT_SCOPE)
endfunction()

if(CONFIG_MCUBOOT)
  include(bootloader_needs.cmake)
endif()

foreach(option SIGNATURE KEM SHARES VERIFICATIONS)
  set(ETS_${option} "${CONFIG_ETSBOOT_${option}}")
endforeach()
set(ETS_FORMATS 1)
if(NOT CONFIG_ETSBOOT_PREPARED)
  set(ETS_PREPARED 0)
endif()
if(CONFIG_BOOT_UPGRADE_ONLY OR CONFIG_MCUBOOT_BOOTLOADER_MODE_OVERWRITE_ONLY)
  set(ETS_MODE overwrite)
endif()
# Only the bootloader needs the speed, and only there does nothing else use the registers.
set(ETS_KERNELS portable)
if(CONFIG_MCUBOOT AND CONFIG_ETSBOOT_TUNED_KERNELS)
  set(ETS_KERNELS cortex-m4)
endif()
set(ETS_PYTHON "${PYTHON_EXECUTABLE}")

zephyr_get(ETS_SOURCES SYSBUILD GLOBAL)
if(NOT ETS_SOURCES)
  set(ETS_SOURCES "${WEST_TOPDIR}/modules/etsboot")
endif()
if(NOT EXISTS "${ETS_SOURCES}/pqclean/crypto_sign")
  message(FATAL_ERROR "etsboot: no third-party sources in ${ETS_SOURCES}. Import etsboot's "
    "west.yml and run `west update`, or name their folder with -DETS_SOURCES=DIR.")
endif()

include("${ZEPHYR_CURRENT_MODULE_DIR}/cmake/etsboot.cmake")
target_link_libraries(ets_core PRIVATE zephyr_interface)
add_dependencies(ets_core zephyr_generated_headers)

zephyr_library_named(etsboot)
zephyr_library_link_libraries(ets_core)
zephyr_library_sources("${ETS_ROOT}/bootloader/port/zephyr/flash.c")
zephyr_library_sources("${ETS_ROOT}/bootloader/port/zephyr/record.c")
zephyr_get(ETS_ROWS_HEADER SYSBUILD LOCAL)
if(ETS_ROWS_HEADER)
  set_property(SOURCE "${ETS_ROOT}/bootloader/port/zephyr/record.c" APPEND
    PROPERTY COMPILE_DEFINITIONS "ETS_ROWS_HEADER=\"${ETS_ROWS_HEADER}\"")
endif()
include("${ETS_ROOT}/bootloader/port/chips/sources.cmake")

if(CONFIG_MCUBOOT)
  include("${ETS_ROOT}/bootloader/port/zephyr/sources.cmake")
else()
  include("${ETS_ROOT}/app/lib/zephyr/sources.cmake")
endif()
