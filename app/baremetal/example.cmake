# example.bin, to be signed with `-H 0x200 --pad-header`.
add_executable(example)
ets_sources(example "${CMAKE_CURRENT_LIST_DIR}/main.c")
ets_firmware(example application bin)
