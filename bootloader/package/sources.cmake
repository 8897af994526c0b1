set(here "${CMAKE_CURRENT_LIST_DIR}")
ets_sources(ets_core ${here}/reader.c ${here}/container.c ${here}/envelope.c ${here}/manifest.c
  ${here}/parameters.c ${here}/payloads.c ${here}/recipient.c)
