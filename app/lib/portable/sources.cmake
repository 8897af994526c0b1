ets_sources(ets_core ${CMAKE_CURRENT_LIST_DIR}/app.c ${CMAKE_CURRENT_LIST_DIR}/check.c
  ${CMAKE_CURRENT_LIST_DIR}/installed.c)
ets_sources(ets_core ${CMAKE_CURRENT_LIST_DIR}/news.c)
ets_sources(ets_core ${CMAKE_CURRENT_LIST_DIR}/own_key.c)
ets_sources(ets_core ${CMAKE_CURRENT_LIST_DIR}/dependencies.c)
