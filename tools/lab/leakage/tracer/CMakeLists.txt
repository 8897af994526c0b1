# The C hook behind etslab.leakage.tracer.
cmake_minimum_required(VERSION 3.20)
project(tracer C)

add_library(tracer MODULE tracer.c)
set_target_properties(tracer PROPERTIES C_STANDARD 11 PREFIX "" SUFFIX .so)
target_compile_options(tracer PRIVATE -Wall -Wextra -Werror -Wconversion)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(tracer PRIVATE -mpopcnt)
endif()
