# The libFuzzer targets: fuzz-NAME from NAME.c.
cmake_minimum_required(VERSION 3.20)
project(fuzzers C)
set(ETS_PARTS crypto,package,store)
include(../../../cmake/etsboot.cmake)

foreach(name parser state http site patch)
  add_executable(fuzz-${name})
  ets_sources(fuzz-${name} ${name}.c)
  target_link_libraries(fuzz-${name} PRIVATE ets_core)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
endforeach()

set(pull ${ETS_ROOT}/app/lib/pull)
find_library(HTTP_PARSER http_parser REQUIRED)
ets_sources(fuzz-http ${pull}/http.c ${pull}/route.c)
target_include_directories(fuzz-http PRIVATE ${pull} ${pull}/include)
target_link_libraries(fuzz-http PRIVATE ${HTTP_PARSER})

ets_sources(fuzz-site ${pull}/index.c ${pull}/remote.c ${pull}/site.c)
target_include_directories(fuzz-site PRIVATE ${pull} ${pull}/include)
# Both formats, deltas, a stage 0 and two images. It calls nothing of the core.
target_compile_options(fuzz-site PRIVATE -UETS_FEATURES -DETS_FEATURES=0x10107)

set(payload ${ETS_ROOT}/bootloader/payload)
ets_sources(fuzz-patch ${payload}/patch.c ${payload}/patch_base.c ${payload}/patch_coder.c)

# The control: a patch decoder that takes the base for a block longer than it is.
file(READ ${payload}/patch_base.c text)
string(REPLACE "start < source->limit" "start < source->limit + ETS_PATCH_BLOCK" text "${text}")
file(GENERATE OUTPUT flawed_base.c CONTENT "${text}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${payload}/patch_base.c)
add_executable(fuzz-patch-control flawed_base.c)
ets_sources(fuzz-patch-control patch.c ${payload}/patch.c ${payload}/patch_coder.c)
target_link_libraries(fuzz-patch-control PRIVATE ets_config)
target_link_options(fuzz-patch-control PRIVATE -fsanitize=fuzzer)
