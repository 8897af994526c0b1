# The flash map: from a board folder, or else planned from the board's devicetree. ../etsmap does
# the work, and leaves its overlays in the build folder's etsboot/.

# The board folder, or nothing if the devicetree is to give the map.
function(etsboot_board_folder out)
  set(name "${SB_CONFIG_ETSBOOT_BOARD}")
  set(${out} "" PARENT_SCOPE)
  if(name STREQUAL "")
    return()
  endif()
  set(places "${ZEPHYR_ETSBOOT_MODULE_DIR}/boards" "${APP_DIR}"
    "${ZEPHYR_ETSBOOT_MODULE_DIR}/zephyr/maps")
  # Only these two are the default for their boards: a folder added later must change no map.
  if(name STREQUAL BOARD AND NOT name MATCHES "^(nrf52840dk|stm32f4_disco)$")
    set(places "${APP_DIR}")
  endif()
  foreach(place IN LISTS places)
    cmake_path(ABSOLUTE_PATH name BASE_DIRECTORY "${place}" NORMALIZE OUTPUT_VARIABLE folder)
    if(EXISTS "${folder}/board.toml")
      set(${out} "${folder}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  if(NOT name STREQUAL BOARD)
    message(FATAL_ERROR "etsboot has no board '${name}': no such folder has a board.toml. Set "
      "SB_CONFIG_ETSBOOT_BOARD to a folder in ${ZEPHYR_ETSBOOT_MODULE_DIR}/boards or to the path of "
      "one like it, or remove it to take the map from the devicetree.")
  endif()
endfunction()

function(etsboot_refuse_board reason)
  message(FATAL_ERROR "etsboot cannot serve ${BOARD}: ${reason}. "
    "See ${ZEPHYR_ETSBOOT_MODULE_DIR}/docs/zephyr-boards.md.")
endfunction()

function(etsboot_run_etsmap)
  set(paths "${ZEPHYR_ETSBOOT_MODULE_DIR}/zephyr" "${ZEPHYR_BASE}/scripts/dts/python-devicetree/src")
  cmake_path(CONVERT "${paths}" TO_NATIVE_PATH_LIST paths)
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env "PYTHONPATH=${paths}" "${PYTHON_EXECUTABLE}" -B -m etsmap ${ARGN}
    RESULT_VARIABLE failed ERROR_VARIABLE reason ERROR_STRIP_TRAILING_WHITESPACE)
  if(failed)
    etsboot_refuse_board("${reason}")
  endif()
endfunction()

# Makes the devicetree that the bootloader would have without etsboot.
function(etsboot_probe folder)
  message(STATUS "etsboot: reading the board's partitions")
  set(probe "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/probe")
  etsboot_lend_files(mcuboot EXTRA_DTC_OVERLAY_FILE AFTER "${probe}/unplaced.overlay")
  sysbuild_cache(CREATE APPLICATION mcuboot)
  etsboot_return_variables()
  ExternalProject_Get_Property(mcuboot SOURCE_DIR CMAKE_ARGS)
  file(REMOVE "${folder}/CMakeCache.txt") # which would remember the list of overlays
  execute_process(
    COMMAND "${CMAKE_COMMAND}" "-G${CMAKE_GENERATOR}" ${CMAKE_ARGS}
      "-DAPPLICATION_SOURCE_DIR:PATH=${SOURCE_DIR}"
      -S "${probe}" -B "${folder}"
    RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(failed)
    message("${output}")
    message(FATAL_ERROR "etsboot: the bootloader's devicetree does not build: see above.")
  endif()
endfunction()

function(etsboot_make_map)
  set(out "${CMAKE_BINARY_DIR}/etsboot")
  set(images --images ${SB_CONFIG_ETSBOOT_IMAGES})
  etsboot_board_folder(folder)
  if(folder)
    etsboot_run_etsmap(folder "${folder}" "${out}" ${images})
  elseif(BOARD_QUALIFIERS MATCHES "/ns$")
    etsboot_refuse_board("TF-M boots a non-secure target. Build for the target without /ns")
  else()
    set(needs "")
    if(SB_CONFIG_ETSBOOT_WATCHDOG_MS GREATER 0)
      list(APPEND needs --watchdog)
    endif()
    if(SB_CONFIG_ETSBOOT_RECOVERY)
      list(APPEND needs --recovery)
    endif()
    etsboot_probe("${out}/probe")
    etsboot_run_etsmap(tree "${out}/probe" "${out}" ${needs} ${images})
  endif()
  include("${out}/settings.cmake")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ETSMAP_DEPENDS})
endfunction()

function(etsboot_check_map)
  set(application "${CMAKE_BINARY_DIR}/${DEFAULT_IMAGE}")
  etsboot_run_etsmap(check "${CMAKE_BINARY_DIR}/mcuboot" "${application}"
    --images ${SB_CONFIG_ETSBOOT_IMAGES})

  # The plan comes last, so it would silently override a map that only the application states.
  include("${CMAKE_BINARY_DIR}/etsboot/settings.cmake")
  file(STRINGS "${application}/zephyr/zephyr.dts.pre" definitions REGEX "ets_key_partition *:")
  list(FILTER definitions INCLUDE REGEX "ets_key_partition")
  list(LENGTH definitions count)
  if(ETSMAP_PLANNED AND count GREATER 1)
    message(FATAL_ERROR "etsboot: the application's devicetree has etsboot's partitions, and the "
      "bootloader's has not. Put the same in sysbuild/mcuboot.overlay.")
  endif()

  # Plan and check again when any source of either devicetree changes.
  foreach(image IN ITEMS mcuboot ${DEFAULT_IMAGE})
    file(READ "${CMAKE_BINARY_DIR}/${image}/zephyr/zephyr.dts.d" rule)
    string(REGEX REPLACE "\\\\\r?\n" " " rule "${rule}")
    separate_arguments(files NATIVE_COMMAND "${rule}")
    list(POP_FRONT files)
    foreach(file IN LISTS files)
      if(IS_ABSOLUTE "${file}" AND EXISTS "${file}")
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
      endif()
    endforeach()
  endforeach()
endfunction()
