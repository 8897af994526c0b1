set(here "${CMAKE_CURRENT_LIST_DIR}")
ets_sources(ets_core ${here}/app.c ${here}/boot.c ${here}/copy.c ${here}/crc32.c ${here}/flash.c
  ${here}/install.c ${here}/job.c ${here}/log.c ${here}/slots.c ${here}/state_read.c
  ${here}/state_write.c ${here}/text.c ${here}/trailer.c ${here}/trial.c)

if(ETS_KEM STREQUAL none)
  ets_sources(ets_core ${here}/cipher_none.c)
else()
  ets_sources(ets_core ${here}/cipher.c)
endif()

if(ETS_MODE STREQUAL overwrite)
  ets_sources(ets_core ${here}/backup_none.c)
else()
  ets_sources(ets_core ${here}/backup.c)
endif()
