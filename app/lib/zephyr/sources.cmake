set(lib "${CMAKE_CURRENT_LIST_DIR}")

zephyr_include_directories("${lib}/include" "${ETS_ROOT}/bootloader/include")
zephyr_library_sources("${lib}/trial.c")
zephyr_library_sources_ifdef(CONFIG_ETSBOOT_SMP "${lib}/smp.c")
if(CONFIG_ETSBOOT_SMP)
  zephyr_library_link_libraries(MCUBOOT_BOOTUTIL)
endif()

if(CONFIG_ETSBOOT_PULL)
  include("${ETS_ROOT}/app/lib/pull/sources.cmake")
  zephyr_library_sources("${lib}/poller.c" "${lib}/socket_link.c" ${ETS_PULL_SOURCES})
  zephyr_library_include_directories("${ETS_PULL_INCLUDE}")
endif()
