# Runs sign-update on the finished images. In the build folder, it leaves:
#   factory.bin     the application, signed and plain
#   factory.hex     a whole device: bootloader, identity, key, state and factory.bin
#   update.bin      the application, signed and encrypted for that device
#   delta.bin       the same, as a delta from SB_CONFIG_ETSBOOT_DELTA_FROM
#   bootloader.bin  the same for a bootloader that can replace itself
#   etsboot.txt     what went into them, for `make test-zephyr`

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
function(etsboot_named_files out option)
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

# Adds a rule that signs `input` with the remaining arguments. It depends on the caller's `needs`
# too, and its output joins the caller's `packages`.
function(etsboot_add_package name input)
  set(package "${CMAKE_BINARY_DIR}/${name}")
  add_custom_command(OUTPUT "${package}"
    COMMAND "${SIGN_UPDATE}" sign ${ARGN} "${input}" "${package}"
    DEPENDS "${input}" ${needs} WORKING_DIRECTORY "${APP_DIR}" VERBATIM USES_TERMINAL)
  set(packages ${packages} "${package}" PARENT_SCOPE)
endfunction()

function(etsboot_add_signing)
  cmake_path(GET PYTHON_EXECUTABLE PARENT_PATH beside_python)
  find_program(SIGN_UPDATE sign-update HINTS "${beside_python}")
  if(NOT SIGN_UPDATE)
    message(FATAL_ERROR "sign-update is not installed: run "
      "`pip install \"${ZEPHYR_ETSBOOT_MODULE_DIR}[device]\"`.")
  endif()

  etsboot_named_files(signers SB_CONFIG_ETSBOOT_SIGNING_KEYS)
  if(NOT signers)
    etsboot_demo_key(signers SB_CONFIG_ETSBOOT_SIGNING_KEYS ${SB_CONFIG_ETSBOOT_SIGNATURE})
  endif()
  etsboot_named_files(anchors SB_CONFIG_ETSBOOT_TRUSTED_KEYS)
  if(NOT anchors)
    etsboot_public_keys(anchors signer ${signers})
  endif()
  set(provision --no-device-key)
  if(SB_CONFIG_ETSBOOT_KEY_ON_DEVICE)
    set(provision --key-on-device)
    etsboot_named_files(recipient SB_CONFIG_ETSBOOT_DEVICE_PUBLIC_KEY)
    set(encrypt -E "${recipient}")
  elseif(NOT SB_CONFIG_ETSBOOT_NO_KEM)
    etsboot_named_files(device_key SB_CONFIG_ETSBOOT_DEVICE_KEY)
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
  set(common "--vid=${SB_CONFIG_ETSBOOT_VENDOR}" "--cid=${SB_CONFIG_ETSBOOT_CLASS}")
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

  set(keys "")
  foreach(key IN LISTS signers)
    list(APPEND keys -k "${key}")
  endforeach()
  separate_arguments(sign UNIX_COMMAND "${SB_CONFIG_ETSBOOT_SIGN_ARGS}")
  list(APPEND sign --board "${board}" ${common} ${keys} -v "${version}" -H ${header_size})
  if(SB_CONFIG_MCUBOOT_MODE_OVERWRITE_ONLY)
    list(APPEND sign --overwrite-only)
  endif()
  set(format 1)
  set(whole ${sign})
  if(SB_CONFIG_ETSBOOT_SIGN_FORMAT_2)
    set(format 2)
    list(APPEND whole --format 2)
  endif()
  separate_arguments(more UNIX_COMMAND "${SB_CONFIG_ETSBOOT_PROVISION_ARGS}")
  list(APPEND provision ${more} --board "${board}" ${common} --bootloader "${bootloader}")
  foreach(key IN LISTS anchors)
    list(APPEND provision --trust "${key}")
  endforeach()

  set(out "${CMAKE_BINARY_DIR}")
  set(packages "")
  set(needs "${board_file}" ${signers} ${recipient})
  etsboot_add_package(factory.bin "${application}" ${whole})
  if(recipient OR NOT SB_CONFIG_ETSBOOT_KEY_ON_DEVICE)
    if(SB_CONFIG_ETSBOOT_COMPRESS)
      list(APPEND whole --compress)
    endif()
    etsboot_add_package(update.bin "${application}" ${whole} ${encrypt})
    etsboot_named_files(base SB_CONFIG_ETSBOOT_DELTA_FROM)
    if(base)
      list(APPEND needs "${base}")
      etsboot_add_package(delta.bin "${application}" ${sign} ${encrypt} --delta-from "${base}")
    endif()
    # Only the root may sign a bootloader, and with other trusted keys it is usually kept offline.
    if(SB_CONFIG_ETSBOOT_SELF_UPDATE AND NOT SB_CONFIG_ETSBOOT_TRUSTED_KEYS)
      etsboot_add_package(bootloader.bin "${out}/bootloader-update.bin" --target bootloader
        --board "${bootloader}" -v "${SB_CONFIG_ETSBOOT_BOOTLOADER_VERSION}" -H 0x200
        ${common} ${keys} ${encrypt})
    endif()
  endif()
  foreach(name update.bin delta.bin bootloader.bin)
    if(NOT "${out}/${name}" IN_LIST packages)
      file(REMOVE "${out}/${name}") # of other options
    endif()
  endforeach()
  add_custom_command(OUTPUT "${out}/factory.hex"
    COMMAND "${SIGN_UPDATE}" provision ${provision} --image "${out}/factory.bin"
      -o "${out}/factory.hex"
    DEPENDS "${out}/factory.bin" "${bootloader}" ${anchors} ${device_key}
    WORKING_DIRECTORY "${APP_DIR}" VERBATIM USES_TERMINAL)
  add_custom_target(etsboot_packages ALL DEPENDS "${out}/factory.hex" ${packages})
  add_dependencies(etsboot_packages mcuboot ${DEFAULT_IMAGE})

  file(WRITE "${out}/etsboot.txt" "board=${board}\napplication=${application}\n"
    "signers=${signers}\nrecipient=${recipient}\nheader_size=${header_size}\nformat=${format}\n"
    "vendor=${SB_CONFIG_ETSBOOT_VENDOR}\nclass=${SB_CONFIG_ETSBOOT_CLASS}\n")
endfunction()
