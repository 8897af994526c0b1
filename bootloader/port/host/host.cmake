# The library ets_host: the host port, with the core. Include cmake/etsboot.cmake first.
add_library(ets_host OBJECT)
ets_sources(ets_host ${CMAKE_CURRENT_LIST_DIR}/nor.c ${CMAKE_CURRENT_LIST_DIR}/port.c)
target_link_libraries(ets_host PUBLIC ets_core)
ets_port_stores_key()

ets_default(ETS_STAGE0 0)
ets_default(ETS_IMAGES 1)
ets_more_areas(${ETS_STAGE0} ${ETS_IMAGES})
if(ETS_STAGE0)
  ets_sources(ets_host ${CMAKE_CURRENT_LIST_DIR}/stage0.c ${ETS_ROOT}/bootloader/stage0/policy.c)
endif()
