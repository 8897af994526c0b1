# pull-device: the pull client on the host port, for etslab.fleet_client.
cmake_minimum_required(VERSION 3.20)
project(pull_device C)
include(../../../cmake/etsboot.cmake)
include(${ETS_ROOT}/bootloader/port/host/host.cmake)
include(${ETS_ROOT}/app/pull/sources.cmake)

find_package(OpenSSL REQUIRED)
find_library(HTTP_PARSER http_parser REQUIRED)

add_executable(pull-device)
ets_sources(pull-device ${ETS_PULL_SOURCES} ${ETS_PULL_NEWS_SOURCES} link.c main.c)
target_include_directories(pull-device PRIVATE ${ETS_PULL_INCLUDE})
target_link_libraries(pull-device PRIVATE ets_host OpenSSL::SSL ${HTTP_PARSER})

# The same device's bootloader, so that the core is compiled once for both.
add_executable(host-device)
ets_sources(host-device ${ETS_ROOT}/bootloader/port/host/main.c)
target_link_libraries(host-device PRIVATE ets_host)
