# The bare-metal port:
#   ets_board       the board's drivers and map, for the bootloader and for applications
#   bootloader      bootloader.elf and bootloader.hex; with a stage 0, bootloader-update.bin too
#   ets_firmware()  makes an executable a firmware for this board
ets_default(ETS_BOARD nrf52840dk) # a name in boards/, or the path of a board's folder
ets_default(ETS_TRIAL_WATCHDOG 30) # seconds that an image on trial may hang; 0 for no watchdog
if(NOT ETS_TRIAL_WATCHDOG MATCHES "^(0|[1-9][0-9]?[0-9]?[0-9]?)$")
  message(FATAL_ERROR "TRIAL_WATCHDOG is '${ETS_TRIAL_WATCHDOG}', but must be 0 to 9999 seconds")
endif()
if(NOT "${ETS_STAGE0}" STREQUAL "") # otherwise, as the board's map says
  ets_require(STAGE0 "${ETS_STAGE0}" 0 1)
elseif(ETS_FORMATS STREQUAL 1)
  set(ETS_STAGE0 0)
endif()

set(ETS_PORT_DIR "${CMAKE_CURRENT_LIST_DIR}")
set(ETS_CPU_DIR "${ETS_ROOT}/bootloader/port/cortex-m")
set(ETS_MAP_DIR "${CMAKE_BINARY_DIR}/map")
execute_process(
  COMMAND "${ETS_PYTHON}" "${ETS_PORT_DIR}/generate_map.py" "${ETS_BOARD}" "${ETS_MAP_DIR}"
    ${ETS_STAGE0}
  WORKING_DIRECTORY "${ETS_ROOT}"
  RESULT_VARIABLE failed ERROR_VARIABLE reason)
if(failed)
  message(FATAL_ERROR "The board cannot be built (${failed}): ${reason}")
endif()
include("${ETS_MAP_DIR}/board.cmake")
foreach(folder IN LISTS board_folders)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/board.toml")
  file(GLOB unused CONFIGURE_DEPENDS "${folder}/*.c") # so that a new driver is noticed
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  "${ETS_PORT_DIR}/generate_map.py" "${ETS_CPU_DIR}/mpu_regions.py")

ets_port_stores_key()
if(board_locks_state)
  ets_state_is_locked()
endif()
ets_more_areas(${board_has_stage0} ${board_images})

# At -Os these passes of GCC make the core larger, and no quicker.
target_compile_options(ets_core PRIVATE "$<$<COMPILE_LANG_AND_ID:C,GNU>:-fno-caller-saves;\
-fno-move-loop-invariants;-fno-tree-dominator-opts;-fno-schedule-insns2;\
-fno-optimize-sibling-calls;-fno-partial-inlining;-fno-tree-loop-im;-fno-tree-tail-merge;\
-fno-tree-sra;-fno-tree-scev-cprop>")

add_library(ets_board OBJECT)
ets_sources(ets_board ${board_drivers}
  "${ETS_PORT_DIR}/console.c" "${ETS_PORT_DIR}/flash.c" "${ETS_CPU_DIR}/reset_chip.c")
if(board_has_ecc)
  ets_sources(ets_board "${ETS_PORT_DIR}/ecc.c")
endif()
if(board_has_external_slot)
  ets_sources(ets_board "${ETS_PORT_DIR}/external_slot.c")
endif()
target_include_directories(ets_board PRIVATE ${board_folders})
target_include_directories(ets_board PUBLIC "${ETS_PORT_DIR}" "${ETS_CPU_DIR}" "${ETS_MAP_DIR}")
target_compile_definitions(ets_board PUBLIC ETS_TRIAL_WATCHDOG=${ETS_TRIAL_WATCHDOG}U)
target_link_libraries(ets_board PUBLIC ets_config)
# A chip's flash may start at address 0.
target_compile_options(ets_board PUBLIC -fno-delete-null-pointer-checks)

# A vector table and the way to main(), for each of the two places.
add_library(ets_start_bootloader OBJECT "${ETS_CPU_DIR}/reset.S")
target_include_directories(ets_start_bootloader PRIVATE
  "${ETS_MAP_DIR}" "${ETS_ROOT}/bootloader" ${board_folders})
add_library(ets_start_application OBJECT)
ets_sources(ets_start_application
  "${ETS_CPU_DIR}/application.c" "${ETS_CPU_DIR}/application_vectors.S")
target_compile_options(ets_start_application PRIVATE -mgeneral-regs-only) # the FPU is still off

# `place` is bootloader or application; `format` is hex or bin.
function(ets_firmware target place format)
  set(scripts "${ETS_MAP_DIR}/${place}.ld" "${ETS_PORT_DIR}/sections.ld")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${scripts})
  list(TRANSFORM scripts PREPEND -T)
  target_link_options(${target} PRIVATE ${scripts} "-Wl,-Map=${target}.map")
  target_link_libraries(${target} PRIVATE ets_start_${place} ets_board ets_core)
  string(REPLACE hex ihex objcopy_format ${format})
  string(REPLACE bin binary objcopy_format ${objcopy_format})
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM BYPRODUCTS ${target}.${format}
    COMMAND "${CMAKE_OBJCOPY}" -O ${objcopy_format} $<TARGET_FILE:${target}> ${target}.${format})
endfunction()

# The bootloader neither turns the FPU on nor wipes it, so cortex-m4f.cmake builds none.
if(ETS_FLOAT_FLAGS MATCHES hard)
  return()
endif()
add_executable(bootloader)
ets_sources(bootloader "${ETS_PORT_DIR}/main.c" "${ETS_CPU_DIR}/mpu.c"
  "${ETS_CPU_DIR}/memcmp.S" "${ETS_CPU_DIR}/handover.S")
if(ETS_OPTIMIZE STREQUAL size)
  ets_sources(bootloader "${ETS_CPU_DIR}/small_string.S")
else()
  ets_sources(bootloader "${ETS_CPU_DIR}/string.S")
endif()
if(board_has_external_slot)
  target_compile_definitions(bootloader PRIVATE ETS_MPU_KEEPS_WINDOW)
  if(ETS_MODE STREQUAL overwrite)
    message(WARNING "With MODE=overwrite, an external flash that misreads during an install leaves "
      "the device with no image. See docs/security.md.")
  endif()
endif()
ets_firmware(bootloader bootloader hex)

if(board_has_stage0)
  include("${ETS_ROOT}/bootloader/port/stage0/stage0.cmake")
  ets_stage0(stage0 ${board_stage0})
  add_dependencies(bootloader stage0)
  ets_sources(bootloader "${ETS_PORT_DIR}/embed_stage0.S")
  set_source_files_properties("${ETS_PORT_DIR}/embed_stage0.S" PROPERTIES
    OBJECT_DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/stage0.bin"
    INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")
  add_custom_command(TARGET bootloader POST_BUILD VERBATIM BYPRODUCTS bootloader-update.bin
    COMMAND "${CMAKE_OBJCOPY}" -O binary -R .stage0 $<TARGET_FILE:bootloader> bootloader-update.bin)
else()
  file(REMOVE "${CMAKE_CURRENT_BINARY_DIR}/bootloader-update.bin") # of other options
endif()
