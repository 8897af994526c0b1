set(here "${CMAKE_CURRENT_LIST_DIR}")
ets_sources(ets_core ${here}/reader.c ${here}/container.c ${here}/envelope.c ${here}/manifest.c
  ${here}/parameters.c ${here}/payloads.c ${here}/recipient.c)

set(tinycbor "${ETS_TINYCBOR_DIR}/src")
target_sources(ets_core PRIVATE ${tinycbor}/cborparser.c)
target_include_directories(ets_core SYSTEM PRIVATE ${tinycbor})
set_property(SOURCE ${here}/reader.c ${tinycbor}/cborparser.c APPEND PROPERTY
  COMPILE_DEFINITIONS NDEBUG)
