# Third-party code, as its authors ship it. It has a folder of its own because CMake scopes a
# file's options by folder, and the core builds some of these files against its own Keccak.
set(pqclean "${ETS_PQCLEAN_DIR}/common/fips202.c" "${ETS_PQCLEAN_DIR}/common/sp800-185.c")
foreach(scheme kem/ml-kem-512 kem/ml-kem-768 kem/ml-kem-1024 sign/ml-dsa-44 sign/ml-dsa-65
    sign/ml-dsa-87 sign/falcon-padded-512 sign/falcon-padded-1024)
  file(GLOB files "${ETS_PQCLEAN_DIR}/crypto_${scheme}/clean/*.c")
  list(APPEND pqclean ${files})
endforeach()

set(mbedtls aes.c cipher.c cipher_wrap.c cmac.c constant_time.c gcm.c platform_util.c)
list(TRANSFORM mbedtls PREPEND "${ETS_MBEDTLS_DIR}/library/")

file(GLOB monocypher "${ETS_MONOCYPHER_DIR}/monocypher.c" "${ETS_MONOCYPHER_DIR}/src/monocypher.c")
get_filename_component(monocypher_folder "${monocypher}" DIRECTORY)

add_library(libraries STATIC ${pqclean} ${mbedtls} ${monocypher})
target_include_directories(libraries SYSTEM PUBLIC . "${ETS_PQCLEAN_DIR}"
  "${ETS_PQCLEAN_DIR}/common" "${ETS_MBEDTLS_DIR}/include" "${monocypher_folder}")
target_compile_definitions(libraries PUBLIC MBEDTLS_CONFIG_FILE="mbedtls_modules.h")
target_compile_options(libraries PRIVATE -g0)
