set(here "${CMAKE_CURRENT_LIST_DIR}")
ets_sources(ets_core ${here}/gate.c ${here}/image.c ${here}/links.c ${here}/signers.c
  ${here}/new_anchors.c ${here}/suits.c)
ets_sources(ets_core ${CMAKE_CURRENT_LIST_DIR}/needs.c)
