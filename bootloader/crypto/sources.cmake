# Each primitive has a common part here, and its arithmetic in portable/ or cortex-m4/.
set(crypto "${CMAKE_CURRENT_LIST_DIR}")

# Third-party headers are seen only by the files that need them, and ahead of any other copy.
function(ets_with_mbedtls)
  set_property(SOURCE ${ARGN} APPEND PROPERTY INCLUDE_DIRECTORIES "${crypto}/glue"
    "${ETS_MBEDTLS_DIR}/include" "${ETS_MBEDTLS_DIR}/3rdparty/p256-m/p256-m")
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS
    "-include${crypto}/glue/mbedtls_prelude.h")
endfunction()

function(ets_with_pqclean scheme)
  set_property(SOURCE ${ARGN} APPEND PROPERTY INCLUDE_DIRECTORIES "${crypto}/glue"
    "${ETS_PQCLEAN_DIR}/crypto_sign/${scheme}/clean")
endfunction()

function(ets_mbedtls_source file)
  target_sources(ets_core PRIVATE "${ETS_MBEDTLS_DIR}/${file}")
  ets_with_mbedtls("${ETS_MBEDTLS_DIR}/${file}")
endfunction()

function(ets_pqclean_sources scheme)
  list(TRANSFORM ARGN PREPEND "${ETS_PQCLEAN_DIR}/crypto_sign/${scheme}/clean/")
  target_sources(ets_core PRIVATE ${ARGN})
  ets_with_pqclean(${scheme} ${ARGN})
endfunction()

ets_sources(ets_core "${crypto}/aes.c" "${crypto}/keccak.c" "${crypto}/secure.c"
  "${crypto}/sha256.c" "${crypto}/signature.c" "${crypto}/portable/keccak_f1600.c")

foreach(primitive sha256 aes)
  ets_sources(ets_core "${crypto}/portable/${primitive}_engine.c")
  ets_with_mbedtls("${crypto}/portable/${primitive}_engine.c")
  ets_mbedtls_source(library/${primitive}.c)
endforeach()

if(ETS_SIGNATURE MATCHES ml-dsa)
  ets_sources(ets_core "${crypto}/ml_dsa.c" "${crypto}/portable/ml_dsa_poly.c")
  foreach(scheme IN LISTS ETS_SIGNATURE)
    if(scheme MATCHES ml-dsa)
      ets_pqclean_sources(${scheme} ntt.c poly.c reduce.c rounding.c symmetric-shake.c)
    endif()
  endforeach()
endif()

if(ETS_SIGNATURE MATCHES falcon)
  ets_sources(ets_core "${crypto}/falcon.c" "${crypto}/portable/falcon_poly.c")
  ets_with_pqclean(falcon-padded-1024 "${crypto}/falcon.c" "${crypto}/portable/falcon_poly.c")
  ets_pqclean_sources(falcon-padded-1024 codec.c common.c vrfy.c)
endif()

if(ecdsa-p256 IN_LIST ETS_SIGNATURE)
  ets_sources(ets_core "${crypto}/ecdsa_p256.c")
  ets_with_mbedtls("${crypto}/ecdsa_p256.c")
  ets_mbedtls_source(3rdparty/p256-m/p256-m/p256-m.c)
  set_property(SOURCE "${ETS_MBEDTLS_DIR}/3rdparty/p256-m/p256-m/p256-m.c" APPEND PROPERTY
    COMPILE_DEFINITIONS MBEDTLS_PSA_P256M_DRIVER_ENABLED)
endif()

if(ed25519 IN_LIST ETS_SIGNATURE)
  ets_sources(ets_core "${crypto}/ed25519.c")
  ets_with_mbedtls("${crypto}/ed25519.c")
  ets_mbedtls_source(library/sha512.c)
endif()

# All of Monocypher comes with X25519.
if(ETS_KEM STREQUAL x-wing OR ed25519 IN_LIST ETS_SIGNATURE)
  include("${crypto}/x25519.cmake")
endif()
