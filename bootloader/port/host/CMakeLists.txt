cmake_minimum_required(VERSION 3.20)
project(host_device C)
include(../../../cmake/etsboot.cmake)
include(host.cmake)

add_executable(host-device)
ets_sources(host-device main.c)
target_link_libraries(host-device PRIVATE ets_host)
