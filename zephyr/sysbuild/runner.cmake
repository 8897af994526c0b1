# Stands in for Zephyr's imgtool step in the application's build. Signing needs both images, so
# sysbuild does it; this only points `west flash` at the result.
cmake_path(GET CMAKE_BINARY_DIR PARENT_PATH etsboot_outputs)
set_target_properties(runners_yaml_props_target PROPERTIES hex_file "${etsboot_outputs}/factory.hex")
