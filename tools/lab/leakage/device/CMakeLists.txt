# The decapsulation alone, for the Cortex-M4: KEM-SHARES.elf, and one with the portable twins.
cmake_minimum_required(VERSION 3.20)
project(kem_device C ASM)
include(../kem_variants.cmake)

function(add_device name kem shares kernels)
  ets_kem_variant(${name} ${kem} ${shares} ${kernels})
  ets_sources(${name} port.c)
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:C>:-fstack-usage>)
  target_link_options(${name} PRIVATE -Wl,--entry=ets_kem_decapsulate)
endfunction()

foreach(shares RANGE 2 8)
  add_device(ml-kem-768-${shares} ml-kem-768 ${shares} cortex-m4)
endforeach()
add_device(ml-kem-1024-2 ml-kem-1024 2 cortex-m4)
add_device(x-wing-2 x-wing 2 cortex-m4)
add_device(portable-3 ml-kem-768 3 portable)
