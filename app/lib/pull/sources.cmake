# The pull client. It also needs ets_core, a port's flash functions, and the http-parser library
# (Zephyr's CONFIG_HTTP_PARSER, Debian's libhttp-parser-dev).
set(ETS_PULL_INCLUDE "${CMAKE_CURRENT_LIST_DIR}/include")
set(ETS_PULL_SOURCES choose.c download.c failures.c http.c index.c pull.c remote.c route.c site.c
  slot.c targets.c)
list(TRANSFORM ETS_PULL_SOURCES PREPEND "${CMAKE_CURRENT_LIST_DIR}/")

# For ets/pull_news.h.
set(ETS_PULL_NEWS_SOURCES "${CMAKE_CURRENT_LIST_DIR}/news.c")
