# example.bin, to be signed with `-H 0x200 --pad-header`.
add_executable(example)
ets_sources(example "${CMAKE_CURRENT_LIST_DIR}/main.c")
ets_firmware(example application bin)

# example-next.bin, a later version of it, for trying a delta.
add_executable(example-next)
ets_sources(example-next "${CMAKE_CURRENT_LIST_DIR}/main.c")
target_compile_definitions(example-next PRIVATE EXAMPLE_NEXT)
ets_firmware(example-next application bin)
