# X25519, and with it all of Monocypher, which x25519.c compiles.
include_guard(GLOBAL)
ets_default(ETS_MONOCYPHER_DIR "${ETS_SOURCES}/monocypher")

ets_sources(ets_core "${CMAKE_CURRENT_LIST_DIR}/x25519.c")
# Under the sanitizers, tracking the variables of the unrolled arithmetic takes GCC ten seconds.
set_property(SOURCE "${CMAKE_CURRENT_LIST_DIR}/x25519.c" APPEND PROPERTY COMPILE_OPTIONS -g1)
# The upstream repository keeps the two files in src/, and the packaged copy at its top.
target_include_directories(ets_core SYSTEM PUBLIC
  "${ETS_MONOCYPHER_DIR}" "${ETS_MONOCYPHER_DIR}/src")
