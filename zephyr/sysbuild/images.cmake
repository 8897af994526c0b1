# Gives the bootloader and the application their Kconfig settings and devicetree overlays.

# Adds files to an image's list: BEFORE the user's, so that the user's
# settings win, or AFTER them. Images see only cached variables, so the cache holds them until the
# image is configured. Left there, they would stop sysbuild from finding a new sysbuild/mcuboot.conf.
function(etsboot_lend_files image list)
  cmake_parse_arguments(arg "" "" "BEFORE;AFTER" ${ARGN})
  set(variable ${image}_${list})
  set(theirs "$CACHE{${variable}}")
  set(ours ${arg_BEFORE} ${arg_AFTER})
  if(ours)
    list(REMOVE_ITEM theirs ${ours})
  endif()
  # For the main image, a variable with its name hides the plain one.
  set(plain "")
  if(image STREQUAL DEFAULT_IMAGE AND NOT theirs)
    set(plain ${${list}})
  endif()
  set(ETSBOOT_LENT_${variable} "${ours};${plain}" CACHE INTERNAL "")
  set(all ${arg_BEFORE} ${plain} ${theirs} ${arg_AFTER})
  set(${variable} "${all}" CACHE INTERNAL "" FORCE) # or a value from -D would stay as it is
endfunction()

function(etsboot_return_variables)
  get_cmake_property(variables CACHE_VARIABLES)
  list(FILTER variables INCLUDE REGEX "^ETSBOOT_LENT_")
  list(TRANSFORM variables REPLACE "^ETSBOOT_LENT_" "")
  foreach(variable IN LISTS variables)
    set(theirs "$CACHE{${variable}}")
    list(REMOVE_ITEM theirs "" $CACHE{ETSBOOT_LENT_${variable}})
    unset(ETSBOOT_LENT_${variable} CACHE)
    unset(${variable} CACHE)
    if(theirs)
      set(${variable} "${theirs}" CACHE INTERNAL "")
    endif()
  endforeach()
endfunction()

# Gives an image the map, and its own overlays. A folder's map comes first, so that the user's
# overlays can change it. A plan comes last, since it was made from them.
function(etsboot_lend_overlays image)
  set(made "${CMAKE_BINARY_DIR}/etsboot")
  etsboot_board_folder(folder)
  set(place AFTER)
  if(folder)
    set(place BEFORE)
  endif()
  etsboot_lend_files(${image} EXTRA_DTC_OVERLAY_FILE ${place}
    ${ETSMAP_BOARD_OVERLAYS} "${made}/map.overlay" "${made}/common.overlay" ${ARGN})
endfunction()

function(etsboot_configure_image image)
  set(signatures ${SB_CONFIG_ETSBOOT_SIGNATURE} ${SB_CONFIG_ETSBOOT_MORE_SIGNATURES})
  list(JOIN signatures "," signatures)
  set_config_bool(${image} CONFIG_ETSBOOT y)
  set_config_string(${image} CONFIG_ETSBOOT_SIGNATURE "${signatures}")
  set_config_string(${image} CONFIG_ETSBOOT_KEM "${SB_CONFIG_ETSBOOT_KEM}")
  # Both of these trust the state area. A folder with its own lock.c says whether that covers it.
  set(locked "${SB_CONFIG_ETSBOOT_CHIP_LOCKS_STATE}")
  if(ETSMAP_HAS_LOCK)
    set(locked "${ETSMAP_LOCKS_STATE}")
  endif()
  if(NOT locked)
    set(SB_CONFIG_ETSBOOT_ADD_TRUST n)
    set(SB_CONFIG_ETSBOOT_QUICK_BOOT n)
  endif()
  foreach(option PREPARED KEY_ON_DEVICE FORMAT_1 FORMAT_2 DELTAS RECEIPTS ADD_TRUST QUICK_BOOT
      SELF_UPDATE)
    set_config_bool(${image} CONFIG_ETSBOOT_${option} "${SB_CONFIG_ETSBOOT_${option}}")
  endforeach()
  foreach(option SHARES VERIFICATIONS WATCHDOG_MS BUDGET IMAGES)
    set_config_int(${image} CONFIG_ETSBOOT_${option} ${SB_CONFIG_ETSBOOT_${option}})
  endforeach()
  if(ETSMAP_EXTERNAL_SECTOR)
    set_config_int(${image} CONFIG_ETSBOOT_EXTERNAL_SECTOR_SIZE ${ETSMAP_EXTERNAL_SECTOR})
  endif()
endfunction()

function(etsboot_configure_bootloader)
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  set(made "${CMAKE_BINARY_DIR}/etsboot")
  include("${made}/settings.cmake")
  etsboot_configure_image(mcuboot)
  set_config_string(mcuboot CONFIG_ETSBOOT_BOARD_FOLDER "${ETSMAP_DRIVERS}")
  if(SB_CONFIG_ETSBOOT_ENTROPY_FILE)
    cmake_path(ABSOLUTE_PATH SB_CONFIG_ETSBOOT_ENTROPY_FILE BASE_DIRECTORY "${APP_DIR}" NORMALIZE
      OUTPUT_VARIABLE entropy)
    set_config_string(mcuboot CONFIG_ETSBOOT_ENTROPY_FILE "${entropy}")
  endif()
  # An MCUboot without this header has no such option, and port/zephyr/watchdog.c does the work.
  if(SB_CONFIG_ETSBOOT_WATCHDOG_MS GREATER 0
      AND EXISTS "${ZEPHYR_MCUBOOT_MODULE_DIR}/boot/zephyr/include/watchdog.h")
    set_config_int(mcuboot CONFIG_BOOT_WATCHDOG_TIMEOUT_MS ${SB_CONFIG_ETSBOOT_WATCHDOG_MS})
  endif()

  set(fragments "${here}/bootloader.conf")
  if(SB_CONFIG_ETSBOOT_SELF_UPDATE)
    set_config_string(mcuboot CONFIG_ETSBOOT_BOOTLOADER_VERSION
      "${SB_CONFIG_ETSBOOT_BOOTLOADER_VERSION}")
    list(APPEND fragments "${here}/self_update.conf")
  endif()
  # The drivers of these families are known to work without threads, which saves flash.
  if(ETSMAP_EXTERNAL_SECTOR
      OR NOT (ETSMAP_DRIVERS OR SB_CONFIG_ETSBOOT_CHIP_NRF52 OR SB_CONFIG_SOC_FAMILY_STM32))
    list(APPEND fragments "${here}/threads.conf")
  endif()
  if(SB_CONFIG_ETSBOOT_RECOVERY)
    list(APPEND fragments "${here}/recovery.conf")
    if(ETSMAP_NO_BUTTON)
      list(APPEND fragments "${here}/no_button.conf")
    endif()
  endif()
  if(SB_CONFIG_ETSBOOT_CHIP_HAS_GUARD AND NOT ETSMAP_DRIVERS) # a folder decides for itself
    list(APPEND fragments "${ZEPHYR_ETSBOOT_MODULE_DIR}/bootloader/port/zephyr/guard.conf")
  endif()
  etsboot_lend_files(mcuboot EXTRA_CONF_FILE BEFORE ${fragments} ${ETSMAP_BOOTLOADER_CONFS})
  etsboot_lend_files(mcuboot ETS_ROWS_HEADER BEFORE "${made}/rows.h")
  etsboot_lend_overlays(mcuboot "${made}/bootloader.overlay" ${ETSMAP_BOOTLOADER_OVERLAYS})
endfunction()

function(etsboot_configure_application)
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  include("${CMAKE_BINARY_DIR}/etsboot/settings.cmake")
  etsboot_configure_image(${DEFAULT_IMAGE})
  # MCUboot would keep a whole sector for its trailer. The core keeps 128 bytes, and sign-update
  # checks that the package fits.
  get_target_property(settings ${DEFAULT_IMAGE} CONFIG)
  string(REGEX REPLACE "(CONFIG_ROM_END_OFFSET|CONFIG_MCUBOOT_UPDATE_FOOTER_SIZE)=[^\n]*" "\\1=0x80"
    settings "${settings}")
  set_target_properties(${DEFAULT_IMAGE} PROPERTIES CONFIG "${settings}")
  set_config_bool(${DEFAULT_IMAGE} CONFIG_BUILD_OUTPUT_BIN y)
  etsboot_lend_overlays(${DEFAULT_IMAGE} "${here}/application.overlay")
  etsboot_lend_files(${DEFAULT_IMAGE} SIGNING_SCRIPT BEFORE "${here}/runner.cmake")
endfunction()
