# Stage 0 for an nRF52 with an ACL. It needs nothing else of etsboot's build:
#
#   ets_stage0(stage0 FLASH_SIZE 0x100000 MAILBOX 0xf000 KEY 0x1a000 0x2000 SLOT 0x89000 0x6f000)
#
# makes that target, and stage0.elf and stage0.bin in the current binary folder. Stage 0 is the first
# page. The bootloader is all from 0x1000 to MAILBOX, which is the address of one page. KEY and SLOT
# are the address and the size of the key area and of the application's secondary slot.
include_guard(GLOBAL)

function(ets_stage0 target)
  cmake_parse_arguments(PARSE_ARGV 1 map "" "FLASH_SIZE;MAILBOX" "KEY;SLOT")
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  get_filename_component(top "${here}/../.." ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}-map")
  if(NOT ETS_PYTHON)
    set(ETS_PYTHON python3)
  endif()

  # The MPU's regions for the key. nrf52.c has five others beside the first.
  execute_process(
    COMMAND "${ETS_PYTHON}" "${top}/port/cortex-m/mpu_regions.py" 0 0 0 0 ${map_KEY} 5
    OUTPUT_VARIABLE regions RESULT_VARIABLE failed ERROR_VARIABLE reason)
  if(failed)
    message(FATAL_ERROR "Stage 0 cannot be built (${failed}): ${reason}")
  endif()
  file(CONFIGURE OUTPUT "${folder}/stage0_mpu.h" CONTENT "${regions}")

  add_executable(${target} "${here}/start.S" "${here}/nrf52.c" "${top}/stage0/policy.c"
    "${top}/crypto/sha256.c" "${top}/crypto/small/sha256_engine.c" "${top}/crypto/secure.c"
    "${top}/port/cortex-m/reset_chip.c" "${top}/port/cortex-m/small_string.S")
  set_target_properties(${target} PROPERTIES
    SUFFIX .elf C_STANDARD 11 LINK_DEPENDS "${here}/stage0.ld")
  target_include_directories(${target} PRIVATE "${top}" "${top}/include" "${folder}")
  list(GET map_SLOT 0 slot_address)
  list(GET map_SLOT 1 slot_size)
  target_compile_definitions(${target} PRIVATE
    STAGE0_PAGE=0x1000 STAGE0_FLASH_SIZE=${map_FLASH_SIZE} STAGE0_MAILBOX_ADDRESS=${map_MAILBOX}
    STAGE0_SLOT_ADDRESS=${slot_address} STAGE0_SLOT_SIZE=${slot_size})
  set(cpu -mcpu=cortex-m4 -mthumb -mfloat-abi=soft)
  target_compile_options(${target} PRIVATE ${cpu} -g -Os -ffunction-sections -fdata-sections
    -fno-jump-tables -fno-delete-null-pointer-checks -Wall -Wextra -Werror)
  target_link_options(${target} PRIVATE ${cpu} -nostdlib -Wl,--gc-sections "-T${here}/stage0.ld")
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM BYPRODUCTS ${target}.bin
    COMMAND "${CMAKE_OBJCOPY}" -O binary $<TARGET_FILE:${target}> ${target}.bin)
endfunction()
