# The core as two libraries, for every port and every test:
#   ets_config  the options below as definitions, and the include paths
#   ets_core    the parts below, with ets/app.h; the linker keeps what is used
# Set the options, then include this file.
include_guard(GLOBAL)
get_filename_component(ETS_ROOT "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)

macro(ets_default name value)
  if("${${name}}" STREQUAL "")
    set(${name} "${value}")
  endif()
endmacro()

function(ets_require name value)
  if(NOT value IN_LIST ARGN)
    list(JOIN ARGN ", " allowed)
    message(FATAL_ERROR "${name} is '${value}', but must be one of: ${allowed}")
  endif()
endfunction()

function(ets_identifier out name)
  string(TOUPPER "${name}" name)
  string(REPLACE "-" "_" name "${name}")
  set(${out} "${name}" PARENT_SCOPE)
endfunction()

ets_default(ETS_SIGNATURE ml-dsa-65) # or several, separated by commas
ets_default(ETS_KEM ml-kem-768)
ets_default(ETS_SHARES 3)
ets_default(ETS_VERIFICATIONS 2)
ets_default(ETS_MODE swap)
ets_default(ETS_PREPARED 1)
ets_default(ETS_FORMATS "1,2") # the package formats that it installs
ets_default(ETS_DELTAS 1)      # and compressed images; these three need format 2
ets_default(ETS_RECEIPTS 1)
ets_default(ETS_ADD_TRUST 1)
ets_default(ETS_KEY_ON_DEVICE 1) # where the port can store a key
ets_default(ETS_BUDGET 4) # failed decapsulations for each anchor; 0 for any number
ets_default(ETS_VERSION 0.0.0) # of a bootloader that can replace itself
if("${ETS_QUICK_BOOT}" STREQUAL "")
  set(ETS_PORT_DECIDES_QUICK_BOOT TRUE)
  set(ETS_QUICK_BOOT 0)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^cortex-m(4|7|33)$")
  ets_default(ETS_KERNELS cortex-m4) # tuned there, and for any Cortex-M with the DSP instructions
endif()
ets_default(ETS_KERNELS portable)
ets_default(ETS_OPTIMIZE speed)
ets_default(ETS_SOURCES "${ETS_ROOT}/build/sources")
ets_default(ETS_PQCLEAN_DIR "${ETS_SOURCES}/pqclean")
ets_default(ETS_MBEDTLS_DIR "${ETS_SOURCES}/mbedtls")
ets_default(ETS_PYTHON python3) # runs the kernels' generators, which need only the standard library

set(post_quantum ml-dsa-44 ml-dsa-65 ml-dsa-87 falcon-512 falcon-1024)
string(REGEX REPLACE "[, ]+" ";" ETS_SIGNATURE "${ETS_SIGNATURE}")
list(REMOVE_DUPLICATES ETS_SIGNATURE)
if(NOT ETS_SIGNATURE MATCHES "ml-dsa|falcon")
  ets_require(SIGNATURE "${ETS_SIGNATURE}" ${post_quantum})
endif()
ets_require(KEM "${ETS_KEM}" ml-kem-768 ml-kem-1024 x-wing none)
ets_require(SHARES "${ETS_SHARES}" 2 3 4 5 6 7 8)
ets_require(VERIFICATIONS "${ETS_VERIFICATIONS}" 1 2 3 4)
ets_require(MODE "${ETS_MODE}" swap overwrite)
ets_require(PREPARED "${ETS_PREPARED}" 0 1)
ets_require(FORMATS "${ETS_FORMATS}" 1 2 1,2)
foreach(option DELTAS RECEIPTS ADD_TRUST KEY_ON_DEVICE QUICK_BOOT)
  ets_require(${option} "${ETS_${option}}" 0 1)
endforeach()
if(NOT ETS_BUDGET MATCHES "^[0-9]+$" OR ETS_BUDGET GREATER 31)
  message(FATAL_ERROR "BUDGET is '${ETS_BUDGET}', but must be 0 to 31")
endif()
ets_require(KERNELS "${ETS_KERNELS}" cortex-m4 portable)
ets_require(OPTIMIZE "${ETS_OPTIMIZE}" speed size)

if(ETS_FORMATS STREQUAL 1)
  set(ETS_DELTAS 0)
  set(ETS_RECEIPTS 0)
  set(ETS_ADD_TRUST 0)
endif()
if(ETS_KEM STREQUAL none)
  set(ETS_RECEIPTS 0)
  set(ETS_BUDGET 0)
  set(ETS_KEY_ON_DEVICE 0)
endif()

add_library(ets_config INTERFACE)
target_include_directories(ets_config INTERFACE
  "${ETS_ROOT}/bootloader/include" "${ETS_ROOT}/bootloader")
set(algorithms "")
foreach(signature IN LISTS ETS_SIGNATURE)
  ets_require(SIGNATURE "${signature}" ${post_quantum} ecdsa-p256 ed25519)
  ets_identifier(id ${signature})
  target_compile_definitions(ets_config INTERFACE ETS_WITH_${id})
  list(APPEND algorithms ETS_ALG_${id})
endforeach()
list(JOIN algorithms "," algorithms)
ets_identifier(kem ${ETS_KEM})
target_compile_definitions(ets_config INTERFACE
  ETS_SIGNATURES=${algorithms} ETS_KEM=ETS_ALG_${kem} ETS_SHARES=${ETS_SHARES}
  ETS_VERIFICATIONS=${ETS_VERIFICATIONS} ETS_PREPARED=${ETS_PREPARED} 
  ETS_FEATURES=$<TARGET_PROPERTY:ets_config,INTERFACE_ETS_FEATURES>
  ETS_OVERWRITE=$<STREQUAL:${ETS_MODE},overwrite>)

# Adds to ets/config.h's ETS_FEATURES. `bits` is an expression.
function(ets_add_features bits)
  get_property(features TARGET ets_config PROPERTY INTERFACE_ETS_FEATURES)
  math(EXPR features "${features} | (${bits})")
  set_property(TARGET ets_config PROPERTY INTERFACE_ETS_FEATURES ${features})
endfunction()

string(REPLACE "," "|" formats "${ETS_FORMATS}")
set_property(TARGET ets_config PROPERTY INTERFACE_ETS_FEATURES 0)
ets_add_features("${formats} | ${ETS_DELTAS} << 2 | ${ETS_QUICK_BOOT} << 3 | ${ETS_RECEIPTS} << 4")
ets_add_features("${ETS_ADD_TRUST} << 5 | ${ETS_BUDGET} << 24")

# A port calls this if it locks the state area. A boot then goes by the vouchers that are kept there,
# unless the user has set ETS_QUICK_BOOT.
function(ets_state_is_locked)
  if(ETS_PORT_DECIDES_QUICK_BOOT)
    ets_add_features("1 << 3")
  endif()
endfunction()

# A port calls this if its flash functions serve the identity and key areas, as ets/key_areas.h asks.
function(ets_port_stores_key)
  if(ETS_KEY_ON_DEVICE AND "kem" IN_LIST ETS_PARTS AND "store" IN_LIST ETS_PARTS)
    ets_add_features("1 << 7")
    ets_keygen_sources(ets_core)
    ets_sources(ets_core "${ETS_KEM_DIR}/first_boot.c" "${ETS_ROOT}/bootloader/store/own_key.c")
  endif()
endfunction()

# A port calls this if it has a stage 0 (1 or 0), or more images than one. It then defines
# ets_port_more_areas().
function(ets_more_areas stage0 images)
  ets_require(STAGE0 "${stage0}" 0 1)
  ets_require(IMAGES "${images}" 1 2 3 4)
  if((stage0 OR images GREATER 1) AND ETS_FORMATS STREQUAL 1)
    message(FATAL_ERROR "A stage 0, and more images than one, need format 2 among the FORMATS")
  endif()
  if(images GREATER 1 AND ETS_MODE STREQUAL overwrite)
    message(FATAL_ERROR "Several images are tried and reverted as one, so they need MODE=swap")
  endif()
  ets_add_features("${stage0} << 8 | (${images} - 1) << 16")
endfunction()

set(ETS_WARNINGS -Wall -Wextra -Werror -Wshadow -Wconversion -Wvla -Wstrict-prototypes
  -Wmissing-prototypes -Wundef)

# Adds sources of our own to `target`, under the project's warnings.
function(ets_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  list(FILTER ARGN INCLUDE REGEX "\\.c$")
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS ${ETS_WARNINGS})
endfunction()

add_library(ets_core STATIC)
set_target_properties(ets_core PROPERTIES C_STANDARD 11)
target_link_libraries(ets_core PUBLIC ets_config)
target_compile_options(ets_core PRIVATE -ffunction-sections -fdata-sections)

# A test of one layer may name only the parts that it needs.
ets_default(ETS_PARTS "crypto,masking,package,store,gate,kem,payload,install")
string(REPLACE "," ";" ETS_PARTS "${ETS_PARTS}")
if(ETS_KEM STREQUAL none)
  list(REMOVE_ITEM ETS_PARTS masking kem)
endif()
foreach(part IN LISTS ETS_PARTS)
  include("${ETS_ROOT}/bootloader/${part}/sources.cmake")
endforeach()
if(gate IN_LIST ETS_PARTS)
  include("${ETS_ROOT}/app/lib/portable/sources.cmake")
endif()
