# Sysbuild calls the etsboot_*_cmake functions around its configuration of the images.
if(NOT SB_CONFIG_ETSBOOT)
  return()
endif()

include(versions.cmake)

if(NOT SB_CONFIG_BOOTLOADER_MCUBOOT OR NOT SB_CONFIG_BOOT_SIGNATURE_TYPE_NONE)
  message(FATAL_ERROR "etsboot runs inside MCUboot and replaces its signatures: remove the "
    "SB_CONFIG_BOOTLOADER_ and SB_CONFIG_BOOT_SIGNATURE_ lines from sysbuild.conf.")
endif()
if(NOT SB_CONFIG_MCUBOOT_MODE_SWAP_USING_OFFSET AND NOT SB_CONFIG_MCUBOOT_MODE_OVERWRITE_ONLY)
  message(FATAL_ERROR "etsboot needs SB_CONFIG_MCUBOOT_MODE_SWAP_USING_OFFSET (the default) or "
    "SB_CONFIG_MCUBOOT_MODE_OVERWRITE_ONLY.")
endif()
if(SB_CONFIG_ETSBOOT_IMAGES GREATER 1 AND SB_CONFIG_MCUBOOT_MODE_OVERWRITE_ONLY)
  message(FATAL_ERROR "etsboot tries and reverts two images as one, which "
    "SB_CONFIG_MCUBOOT_MODE_OVERWRITE_ONLY cannot.")
endif()

include(options.cmake)
etsboot_check_options()

include(map.cmake)
include(images.cmake)
include(opt_ins.cmake)
include(self_update.cmake)
include(signing.cmake)

function(etsboot_pre_image_cmake)
  cmake_parse_arguments(arg "" IMAGE IMAGES ${ARGN})
  if(arg_IMAGE STREQUAL "mcuboot")
    etsboot_return_variables() # any that a failed configuration left
    etsboot_make_map()
    etsboot_configure_bootloader()
  elseif(arg_IMAGE STREQUAL DEFAULT_IMAGE)
    etsboot_configure_application()
  endif()
endfunction()

function(etsboot_post_image_cmake)
  cmake_parse_arguments(arg "" IMAGE IMAGES ${ARGN})
  etsboot_return_variables()
  if(arg_IMAGE STREQUAL "mcuboot")
    etsboot_check_opt_ins()
  endif()
endfunction()

function(etsboot_post_cmake)
  etsboot_check_map()
  # factory.hex holds the bootloader, and `west flash` writes it as the application's image.
  set_target_properties(mcuboot PROPERTIES BUILD_ONLY TRUE)
  etsboot_add_bootloader_update()
  if(SB_CONFIG_ETSBOOT_SIGN)
    etsboot_add_signing()
  endif()
endfunction()
