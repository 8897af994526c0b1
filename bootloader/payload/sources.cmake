set(here "${CMAKE_CURRENT_LIST_DIR}")
ets_sources(ets_core ${here}/stream.c)
if(ETS_KEM STREQUAL none)
  ets_sources(ets_core ${here}/cipher_none.c ${here}/keystream_none.c ${here}/vault_none.c
    ${here}/veil_none.c)
else()
  ets_sources(ets_core ${here}/cipher.c ${here}/keystream.c ${here}/vault.c ${here}/veil.c)
endif()
