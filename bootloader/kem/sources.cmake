set(ETS_KEM_DIR "${CMAKE_CURRENT_LIST_DIR}")

# Adds the decapsulation to `target`. The lab calls it too, to build many variants side by side.
function(ets_kem_sources target kem kernels)
  set(loops ciphertext.c compress.c decrypt.c gadgets.c masked_hash.c shuffle.c)
  set(others decapsulate.c entropy.c field.c masks.c)
  if(kem STREQUAL x-wing)
    list(APPEND others x_wing.c)
  else()
    list(APPEND others ml_kem.c)
  endif()
  if(kernels STREQUAL cortex-m4)
    list(APPEND others cortex-m4/chacha.S cortex-m4/gadgets.S)
  else()
    list(APPEND others portable/chacha.c portable/gadgets.c)
  endif()

  list(TRANSFORM loops PREPEND "${ETS_KEM_DIR}/")
  list(TRANSFORM others PREPEND "${ETS_KEM_DIR}/")
  ets_sources(${target} ${loops} ${others})
  # The inner loops are compiled as they were measured, whatever the rest of the build asks for.
  set_property(SOURCE ${loops} APPEND PROPERTY COMPILE_OPTIONS -O2
    $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>) # which would spill registers
endfunction()

if(ETS_KERNELS STREQUAL cortex-m4)
  enable_language(ASM)
endif()
ets_kem_sources(ets_core ${ETS_KEM} ${ETS_KERNELS})
