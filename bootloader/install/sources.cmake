# The options choose among these files by what they call: see ets/config.h.
set(here "${CMAKE_CURRENT_LIST_DIR}")
ets_sources(ets_core ${here}/admit.c ${here}/backup.c ${here}/begin.c ${here}/boot.c ${here}/copy.c
  ${here}/format_1.c ${here}/install.c ${here}/job.c ${here}/log.c ${here}/primary.c
  ${here}/records.c)

if(ETS_FORMATS MATCHES 2)
  ets_sources(ets_core ${here}/format_2.c ${here}/format_2_revert.c ${here}/self_update.c
    ${here}/self_update_order.c ${here}/set.c ${here}/set_check.c ${here}/set_trial.c)
endif()
if(ETS_DELTAS)
  ets_sources(ets_core ${here}/stage.c)
endif()
if(ETS_MODE STREQUAL overwrite)
  ets_sources(ets_core ${here}/trial_none.c)
else()
  ets_sources(ets_core ${here}/trial.c)
endif()

if(NOT ETS_VERSION MATCHES "^([0-9]+)\\.([0-9]+)\\.([0-9]+)(\\+([0-9]+))?$")
  message(FATAL_ERROR "VERSION is '${ETS_VERSION}', but must be like 1.2.3 or 1.2.3+4")
endif()
set(fields "")
set(limits 255 255 65535 4294967295)
foreach(part 1 2 3 5)
  math(EXPR number "0${CMAKE_MATCH_${part}}")
  list(POP_FRONT limits limit)
  if(number GREATER limit)
    message(FATAL_ERROR "VERSION is '${ETS_VERSION}', but ${number} is over ${limit}")
  endif()
  list(APPEND fields ${number}U)
endforeach()
list(JOIN fields "," fields)
set_property(SOURCE ${here}/records.c APPEND PROPERTY COMPILE_DEFINITIONS
  "ETS_VERSION_FIELDS=${fields}")
