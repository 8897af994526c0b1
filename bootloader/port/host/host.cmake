# The library ets_host: the host port, with the core. Include cmake/etsboot.cmake first.
add_library(ets_host OBJECT)
ets_sources(ets_host ${CMAKE_CURRENT_LIST_DIR}/nor.c ${CMAKE_CURRENT_LIST_DIR}/port.c)
target_link_libraries(ets_host PUBLIC ets_core)
ets_port_stores_key()
