cmake_minimum_required(VERSION 3.20)
project(fuzz_parser C)
set(ETS_PARTS crypto,package)
include(../../../cmake/etsboot.cmake)

add_executable(fuzz-parser)
ets_sources(fuzz-parser fuzz_parser.c)
target_link_libraries(fuzz-parser PRIVATE ets_core)
target_link_options(fuzz-parser PRIVATE -fsanitize=fuzzer)
