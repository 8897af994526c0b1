set(here "${CMAKE_CURRENT_LIST_DIR}")
ets_sources(ets_core ${here}/anchors.c ${here}/budget.c ${here}/mapped_state.c
  ${here}/crc32.c ${here}/flash.c ${here}/history.c ${here}/identity.c
  ${here}/no_write_bar.c ${here}/note.c ${here}/slots.c ${here}/state_read.c ${here}/state_write.c
  ${here}/tail.c ${here}/text.c ${here}/trailer.c)
