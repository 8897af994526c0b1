# A host device that reports its flash accesses, from the repository at ETS_CHECKOUT.
cmake_minimum_required(VERSION 3.20)
project(watched_device C)
add_subdirectory("${ETS_CHECKOUT}/bootloader/port/host" host)

ets_sources(host-device watch.c)
set(watched
  -Wl,--wrap=ets_host_run,--wrap=ets_port_read,--wrap=ets_port_program,--wrap=ets_port_erase)
target_link_options(host-device PRIVATE ${watched})
set_target_properties(host-device PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")

# The control for format 2.
if(EXISTS "${ETS_CHECKOUT}/bootloader/gate/links.h")
  add_executable(credulous)
  ets_sources(credulous "${ETS_CHECKOUT}/bootloader/port/host/main.c" watch.c credulous.c)
  target_link_libraries(credulous PRIVATE ets_host)
  target_link_options(credulous PRIVATE ${watched},--wrap=ets_chain_read)
endif()
