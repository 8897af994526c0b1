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
ets_default(ETS_DELTAS 0)      # and compressed images; these two need format 2
ets_default(ETS_RECEIPTS 1)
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
ets_default(ETS_TINYCBOR_DIR "${ETS_SOURCES}/tinycbor")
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
foreach(option DELTAS RECEIPTS QUICK_BOOT)
  ets_require(${option} "${ETS_${option}}" 0 1)
endforeach()
ets_require(KERNELS "${ETS_KERNELS}" cortex-m4 portable)
ets_require(OPTIMIZE "${ETS_OPTIMIZE}" speed size)

# The bits of ets/config.h's ETS_FEATURES.
if(ETS_FORMATS STREQUAL 1)
  set(ETS_DELTAS 0)
endif()
if(ETS_FORMATS STREQUAL 1 OR ETS_KEM STREQUAL none)
  set(ETS_RECEIPTS 0)
endif()
string(REPLACE "," "+" formats "${ETS_FORMATS}")
math(EXPR ETS_FEATURES "${formats} + 4*${ETS_DELTAS} + 8*${ETS_QUICK_BOOT} + 16*${ETS_RECEIPTS}")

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

set_property(TARGET ets_config PROPERTY INTERFACE_ETS_FEATURES ${ETS_FEATURES})

# A port calls this if it locks the state area. A boot then goes by the vouchers that are kept there,
# unless the user has set ETS_QUICK_BOOT.
function(ets_state_is_locked)
  if(ETS_PORT_DECIDES_QUICK_BOOT)
    math(EXPR features "${ETS_FEATURES} | 8")
    set_property(TARGET ets_config PROPERTY INTERFACE_ETS_FEATURES ${features})
  endif()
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
