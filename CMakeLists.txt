# The bare-metal bootloader and the example application, for one board:
#   cmake -B build/nrf52840dk -G Ninja --toolchain cmake/cortex-m4.cmake -DETS_BOARD=nrf52840dk
# cmake/etsboot.cmake has the core's options.
cmake_minimum_required(VERSION 3.21)
project(etsboot C ASM)
set(CMAKE_C_STANDARD 11)

include(cmake/etsboot.cmake)
include(bootloader/port/baremetal/port.cmake)
include(app/baremetal/example.cmake)
