# A driver KEM-SHARES for each build that is tested, and unmodified PQClean to compare them with.
cmake_minimum_required(VERSION 3.20)
project(kem_tests C)
include(../../../tools/lab/leakage/kem_variants.cmake)

function(add_drivers kem)
  foreach(shares IN LISTS ARGN)
    ets_kem_variant(${kem}-${shares} ${kem} ${shares} portable)
    ets_keygen_sources(${kem}-${shares})
    ets_sources(${kem}-${shares} driver.c)
  endforeach()
endfunction()

add_drivers(ml-kem-768 2 3 4 8)
add_drivers(ml-kem-1024 2 3 4 8)
add_drivers(x-wing 3)

foreach(level 768 1024)
  set(scheme "${ETS_PQCLEAN_DIR}/crypto_kem/ml-kem-${level}/clean")
  file(GLOB sources "${scheme}/*.c")
  add_executable(pqclean-${level} ${sources} "${ETS_PQCLEAN_DIR}/common/fips202.c"
    "${ETS_PQCLEAN_DIR}/common/randombytes.c")
  ets_sources(pqclean-${level} reference.c)
  target_include_directories(pqclean-${level} SYSTEM PRIVATE "${scheme}" "${ETS_PQCLEAN_DIR}/common")
  target_compile_definitions(pqclean-${level} PRIVATE LEVEL=${level})
  target_compile_options(pqclean-${level} PRIVATE -O0 -fno-sanitize=all) # quick to build
endforeach()
