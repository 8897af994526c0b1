# Runs sign-update on the finished images. In the build folder, it leaves:
#   factory.bin   the application, signed and plain
#   factory.hex   a whole device: bootloader, identity, key, state and factory.bin
#   update.bin    the application, signed and encrypted for that device
#   etsboot.txt   what went into them, for `make test-zephyr`

# Finds or makes a demo key. They outlive the build folder, or a board that was flashed before a
# pristine build would refuse the next update.
function(etsboot_demo_key out option algorithm)
  if(SB_CONFIG_ETSBOOT_RELEASE)
    message(FATAL_ERROR "A release build takes no demo key: set ${option} to a key from "
      "`sign-update keygen -t ${algorithm}`.")
  endif()
  set(folder "${CMAKE_BINARY_DIR}/etsboot-demo-keys")
  if(WEST_TOPDIR)
    set(folder "${WEST_TOPDIR}/etsboot-demo-keys")
  endif()
  set(key "${folder}/${algorithm}.pem")
  if(NOT EXISTS "${key}")
    file(WRITE "${folder}/.gitignore" "*\n")
    execute_process(COMMAND "${SIGN_UPDATE}" keygen --demo -k "${key}" -t ${algorithm}
      OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  endif()
  message(WARNING "etsboot: using the demo key ${key}. Set ${option} before you ship.")
  set(${out} "${key}" PARENT_SCOPE)
endfunction()

# The files that an option lists, as absolute paths.
function(etsboot_key_files out option)
  set(files "")
  string(CONFIGURE "${${option}}" names)
  string(REPLACE "\\;" ";" names "${names}")
  foreach(file IN LISTS names)
    cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY "${APP_DIR}" NORMALIZE)
    if(NOT EXISTS "${file}")
      message(FATAL_ERROR "${option} names ${file}, which does not exist.")
    endif()
    list(APPEND files "${file}")
  endforeach()
  set(${out} "${files}" PARENT_SCOPE)
endfunction()

# Adds a rule for each key's public half.
function(etsboot_public_keys out name)
  set(files "")
  foreach(key IN LISTS ARGN)
    list(LENGTH files index)
    set(file "${CMAKE_BINARY_DIR}/${name}-${index}.pub")
    add_custom_command(OUTPUT "${file}" DEPENDS "${key}" VERBATIM
      COMMAND "${SIGN_UPDATE}" getpub -k "${key}" -o "${file}")
    list(APPEND files "${file}")
  endforeach()
  set(${out} "${files}" PARENT_SCOPE)
endfunction()

function(etsboot_add_signing)
  cmake_path(GET PYTHON_EXECUTABLE PARENT_PATH beside_python)
  find_program(SIGN_UPDATE sign-update HINTS "${beside_python}")
  if(NOT SIGN_UPDATE)
    message(FATAL_ERROR "sign-update is not installed: run "
      "`pip install \"${ZEPHYR_ETSBOOT_MODULE_DIR}[device]\"`.")
  endif()

  etsboot_key_files(signers SB_CONFIG_ETSBOOT_SIGNING_KEYS)
  if(NOT signers)
    etsboot_demo_key(signers SB_CONFIG_ETSBOOT_SIGNING_KEYS ${SB_CONFIG_ETSBOOT_SIGNATURE})
  endif()
  etsboot_key_files(anchors SB_CONFIG_ETSBOOT_TRUSTED_KEYS)
  if(NOT anchors)
    etsboot_public_keys(anchors signer ${signers})
  endif()
  set(provision --no-device-key)
  if(SB_CONFIG_ETSBOOT_KEY_ON_DEVICE)
    set(provision --key-on-device)
    etsboot_key_files(recipient SB_CONFIG_ETSBOOT_DEVICE_KEY)
    set(encrypt -E "${recipient}")
  elseif(NOT SB_CONFIG_ETSBOOT_NO_KEM)
    etsboot_key_files(device_key SB_CONFIG_ETSBOOT_DEVICE_KEY)
    if(NOT device_key)
      etsboot_demo_key(device_key SB_CONFIG_ETSBOOT_DEVICE_KEY ${SB_CONFIG_ETSBOOT_KEM})
    endif()
    etsboot_public_keys(recipient device "${device_key}")
    set(provision --device-key "${device_key}")
    set(encrypt -E "${recipient}")
  endif()

  # Without a folder, the bootloader's build record describes the board.
  sysbuild_get(bootloader IMAGE mcuboot VAR BYPRODUCT_KERNEL_HEX_NAME CACHE)
  etsboot_board_folder(board)
  set(board_file "${board}/board.toml")
  if(NOT board)
    set(board "${bootloader}")
    set(board_file "${bootloader}")
  endif()
  set(common --board "${board}"
    "--vid=${SB_CONFIG_ETSBOOT_VENDOR}" "--cid=${SB_CONFIG_ETSBOOT_CLASS}")
  if(SB_CONFIG_ETSBOOT_RELEASE)
    list(APPEND common --release)
  endif()

  sysbuild_get(version IMAGE ${DEFAULT_IMAGE} VAR CONFIG_MCUBOOT_IMGTOOL_SIGN_VERSION KCONFIG)
  sysbuild_get(header_size IMAGE ${DEFAULT_IMAGE} VAR CONFIG_ROM_START_OFFSET KCONFIG)
  sysbuild_get(application IMAGE ${DEFAULT_IMAGE} VAR BYPRODUCT_KERNEL_BIN_NAME CACHE)
  # The version comes from the application's configuration, so follow that.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
    "${CMAKE_BINARY_DIR}/${DEFAULT_IMAGE}/zephyr/.config")
  if(EXISTS "${APP_DIR}/VERSION")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${APP_DIR}/VERSION")
  endif()

  separate_arguments(sign UNIX_COMMAND "${SB_CONFIG_ETSBOOT_SIGN_ARGS}")
  list(APPEND sign ${common} -v "${version}" -H ${header_size})
  if(SB_CONFIG_MCUBOOT_MODE_OVERWRITE_ONLY)
    list(APPEND sign --overwrite-only)
  endif()
  foreach(key IN LISTS signers)
    list(APPEND sign -k "${key}")
  endforeach()
  separate_arguments(more UNIX_COMMAND "${SB_CONFIG_ETSBOOT_PROVISION_ARGS}")
  list(APPEND provision ${more} ${common} --bootloader "${bootloader}")
  foreach(key IN LISTS anchors)
    list(APPEND provision --trust "${key}")
  endforeach()

  set(out "${CMAKE_BINARY_DIR}")
  set(update "${out}/update.bin")
  set(sign_the_update COMMAND "${SIGN_UPDATE}" sign ${sign} ${encrypt} "${application}" "${update}")
  if(SB_CONFIG_ETSBOOT_KEY_ON_DEVICE AND NOT recipient)
    file(REMOVE "${update}")
    set(update "")
    set(sign_the_update "")
  endif()
  add_custom_command(OUTPUT "${out}/factory.bin" ${update}
    COMMAND "${SIGN_UPDATE}" sign ${sign} "${application}" "${out}/factory.bin"
    ${sign_the_update}
    DEPENDS "${application}" "${board_file}" ${signers} ${recipient}
    WORKING_DIRECTORY "${APP_DIR}" VERBATIM USES_TERMINAL)
  add_custom_command(OUTPUT "${out}/factory.hex"
    COMMAND "${SIGN_UPDATE}" provision ${provision} --image "${out}/factory.bin"
      -o "${out}/factory.hex"
    DEPENDS "${out}/factory.bin" "${bootloader}" ${anchors} ${device_key}
    WORKING_DIRECTORY "${APP_DIR}" VERBATIM USES_TERMINAL)
  add_custom_target(etsboot_packages ALL DEPENDS "${out}/factory.hex" ${update})
  add_dependencies(etsboot_packages mcuboot ${DEFAULT_IMAGE})

  file(WRITE "${out}/etsboot.txt" "board=${board}\napplication=${application}\n"
    "signers=${signers}\nrecipient=${recipient}\nheader_size=${header_size}\n"
    "vendor=${SB_CONFIG_ETSBOOT_VENDOR}\nclass=${SB_CONFIG_ETSBOOT_CLASS}\n")
endfunction()
