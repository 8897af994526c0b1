# Leaves bootloader-update.bin in the build folder: the input of `sign --target bootloader`.
function(etsboot_add_bootloader_update)
  set(update "${CMAKE_BINARY_DIR}/bootloader-update.bin")
  if(NOT SB_CONFIG_ETSBOOT_SELF_UPDATE)
    file(REMOVE "${update}") # of other options
    return()
  endif()
  sysbuild_get(whole IMAGE mcuboot VAR BYPRODUCT_KERNEL_BIN_NAME CACHE)
  add_custom_command(OUTPUT "${update}" DEPENDS "${whole}" VERBATIM
    COMMAND "${PYTHON_EXECUTABLE}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/drop_stage0.py" 4096
      "${whole}" "${update}")
  add_custom_target(etsboot_bootloader_update ALL DEPENDS "${update}")
  add_dependencies(etsboot_bootloader_update mcuboot)
endfunction()
