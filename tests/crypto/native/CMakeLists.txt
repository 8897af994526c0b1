# bootloader/crypto behind the operations of operations.c: a program on the host, or an ELF to call.
cmake_minimum_required(VERSION 3.20)
project(crypto_test C)

set(ETS_PARTS crypto)
include(../../../cmake/etsboot.cmake)

add_executable(driver)
ets_sources(driver operations.c)
target_link_libraries(driver PRIVATE ets_core)
if(CMAKE_CROSSCOMPILING)
  target_link_options(driver PRIVATE -Wl,--entry=operate)
else()
  ets_sources(driver main.c)
  target_link_options(driver PRIVATE -Wl,--gc-sections)
endif()
