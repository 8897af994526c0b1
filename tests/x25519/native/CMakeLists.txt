cmake_minimum_required(VERSION 3.20)
project(x25519 C ASM)

set(ETS_PARTS crypto)
set(ETS_KEM x-wing)
include(../../../cmake/etsboot.cmake)

add_executable(driver)
target_link_libraries(driver PRIVATE ets_core)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL cortex-m4)
  ets_sources(driver controls.c)
  target_link_options(driver PRIVATE
    -Wl,--entry=ets_x25519,--undefined=leaky_branch,--undefined=leaky_lookup)
else()
  ets_sources(driver driver.c)
endif()
