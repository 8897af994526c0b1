# The KEMs of docs/other-kems.md: libkems.so on the host, and kems.elf on the Cortex-M4.
cmake_minimum_required(VERSION 3.20)
project(kems C ASM)

# The core is included for its paths and warnings only. Every scheme here stands on the same
# reference code, so that they differ in their transforms and not in their tuning.
set(ETS_PARTS crypto)
set(ETS_KEM x-wing)
include(../../../cmake/etsboot.cmake)
set_target_properties(ets_core PROPERTIES EXCLUDE_FROM_ALL ON)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL cortex-m4)
  add_compile_options(-O3)
  add_executable(kems)
  ets_sources(kems cortex_m4.c)
  target_link_options(kems PRIVATE -Wl,--entry=lab_functions)
else()
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  add_library(kems SHARED)
  ets_sources(kems exchange.c)
  target_include_directories(kems INTERFACE .)
endif()

add_subdirectory(libraries)
ets_sources(kems ets.c hash.c kems.c mac.c ml_kem.c ml_kem_plus.c pke.c prefix_hash.c round_3.c
  signature.c x_wing.c)
target_link_libraries(kems PRIVATE libraries)
