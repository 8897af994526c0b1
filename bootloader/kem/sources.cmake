set(ETS_KEM_DIR "${CMAKE_CURRENT_LIST_DIR}")

# Adds the decapsulation to `target`. The lab calls it too, to build many variants side by side.
function(ets_kem_sources target kem)
  set(here "${ETS_KEM_DIR}")
  ets_masked_sources(${target} ${here}/ciphertext.c ${here}/compress.c ${here}/decrypt.c)
  ets_sources(${target} ${here}/decapsulate.c ${here}/field.c ${here}/no_key_bar.c)
  if(kem STREQUAL x-wing)
    ets_sources(${target} ${here}/x_wing.c)
  else()
    ets_sources(${target} ${here}/ml_kem.c)
  endif()
endfunction()

# Adds key generation, with PQClean's sampler.
function(ets_keygen_sources target)
  set(pqclean "${ETS_PQCLEAN_DIR}/crypto_kem/ml-kem-768/clean")
  ets_sources(${target} "${ETS_KEM_DIR}/keygen.c")
  target_sources(${target} PRIVATE "${pqclean}/cbd.c")
  set_property(SOURCE "${ETS_KEM_DIR}/keygen.c" APPEND PROPERTY INCLUDE_DIRECTORIES "${pqclean}")
endfunction()

ets_kem_sources(ets_core ${ETS_KEM})
