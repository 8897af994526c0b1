# bootloader/crypto as an ELF whose functions etslab.cortex_m can call.
cmake_minimum_required(VERSION 3.20)
project(bench C ASM)

set(ETS_PARTS crypto)
include(../../../cmake/etsboot.cmake)

add_executable(crypto entry.c)
target_link_libraries(crypto PRIVATE ets_core)
target_link_options(crypto PRIVATE -Wl,--entry=bench_functions)
