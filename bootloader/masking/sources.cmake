set(ETS_MASKING_DIR "${CMAKE_CURRENT_LIST_DIR}")

# Adds files whose inner loops work on shares. They are compiled as their leakage was measured,
# whatever the rest of the build asks for.
function(ets_masked_sources target)
  ets_sources(${target} ${ARGN})
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS -O2
    $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>) # which would spill registers
  if(ETS_KERNELS STREQUAL cortex-m4)
    # Given an FPU, a compiler moves integers through it too, and nothing would clear a share there.
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS
      $<$<C_COMPILER_ID:GNU>:-mgeneral-regs-only> $<$<C_COMPILER_ID:Clang>:-mno-implicit-float>)
  endif()
endfunction()

# Adds the masking to `target`. The lab calls it too, to build many variants side by side.
function(ets_masking_sources target kernels)
  set(here "${ETS_MASKING_DIR}")
  ets_masked_sources(${target} ${here}/gadgets.c ${here}/masked_hash.c ${here}/masked_key.c
    ${here}/shuffle.c)
  ets_sources(${target} ${here}/entropy.c ${here}/masks.c)
  if(kernels STREQUAL cortex-m4)
    ets_sources(${target} ${here}/cortex-m4/chacha.S ${here}/cortex-m4/gadgets.S)
  else()
    ets_sources(${target} ${here}/portable/chacha.c ${here}/portable/gadgets.c)
  endif()
endfunction()

if(ETS_KERNELS STREQUAL cortex-m4)
  enable_language(ASM)
endif()
ets_masking_sources(ets_core ${ETS_KERNELS})
