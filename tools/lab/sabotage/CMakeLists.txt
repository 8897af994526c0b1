# A host device with a deliberately broken journal: the power-cut campaign's control.
cmake_minimum_required(VERSION 3.20)
project(sabotage C)
add_subdirectory(../../../bootloader/port/host host)

ets_sources(host-device journal.c)
target_link_options(host-device PRIVATE -Wl,--wrap=ets_job_advance)
set_target_properties(host-device PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
