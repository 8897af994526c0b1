# Host devices that are each broken on purpose: the power-cut campaign's controls. Without a power
# cut, nothing shows.
cmake_minimum_required(VERSION 3.20)
project(sabotage C)
add_subdirectory(../../../bootloader/port/host host EXCLUDE_FROM_ALL)

# The program `name`, in which NAME.c takes the place of the functions that follow.
function(sabotage name)
  add_executable(${name})
  ets_sources(${name} ../../../bootloader/port/host/main.c ${name}.c)
  target_link_libraries(${name} PRIVATE ets_host)
  list(TRANSFORM ARGN PREPEND LINKER:--wrap=)
  target_link_options(${name} PRIVATE ${ARGN})
endfunction()

sabotage(journal ets_job_advance)
sabotage(anchors ets_trial_end)
sabotage(staging ets_stage)
if(ETS_IMAGES GREATER 1)
  sabotage(set ets_set_work)
endif()
if(ETS_STAGE0)
  sabotage(mailbox ets_stage0_step ets_stage0_may_start)
endif()
