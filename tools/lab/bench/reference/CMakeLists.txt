# PQClean's signature schemes, unmodified and with their own Keccak, as a library for Python.
cmake_minimum_required(VERSION 3.20)
project(reference C)

set(pqclean "${CMAKE_CURRENT_SOURCE_DIR}/../../../../build/sources/pqclean")
file(GLOB schemes "${pqclean}/crypto_sign/ml-dsa-*/clean/*.c"
  "${pqclean}/crypto_sign/falcon-padded-*/clean/*.c")

add_library(reference SHARED seeded_random.c "${pqclean}/common/fips202.c" ${schemes})
target_include_directories(reference PRIVATE "${pqclean}/common")
target_compile_options(reference PRIVATE -Og -g0) # it takes longer to build than to run
