# The options choose among these files by what they call: see ets/config.h.
set(here "${CMAKE_CURRENT_LIST_DIR}")
ets_sources(ets_core ${here}/backup.c ${here}/begin.c ${here}/boot.c ${here}/copy.c
  ${here}/format_1.c ${here}/install.c ${here}/job.c ${here}/log.c ${here}/primary.c)

if(ETS_FORMATS MATCHES 2)
  ets_sources(ets_core ${here}/format_2.c ${here}/format_2_revert.c)
endif()
if(ETS_DELTAS)
  ets_sources(ets_core ${here}/stage.c)
endif()
if(ETS_MODE STREQUAL overwrite)
  ets_sources(ets_core ${here}/trial_none.c)
else()
  ets_sources(ets_core ${here}/trial.c)
endif()
