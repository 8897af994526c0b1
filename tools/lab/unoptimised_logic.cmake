# The tests build the core for this computer with dozens of sets of options. The layers that only
# make decisions change with each set, and take far longer to optimise than to run, so this turns
# their optimisation off. etslab.build includes it in every project for this computer.
include_guard(GLOBAL)

function(ets_leave_logic_unoptimised)
  if(TARGET ets_core)
    get_target_property(logic ets_core SOURCES)
    list(FILTER logic INCLUDE REGEX "/(bootloader/(package|store|gate|install)|app/lib/portable)/")
    list(FILTER logic EXCLUDE REGEX "/store/(crc32|flash)\\.c$") # these loop over every byte
    set_property(SOURCE ${logic} TARGET_DIRECTORY ets_core APPEND PROPERTY COMPILE_OPTIONS -O0)
  endif()
endfunction()

cmake_language(DEFER CALL ets_leave_logic_unoptimised)
