# Read by CTest. Adds one test for each suite of a GoogleTest program.
function(add_suites program properties)
  get_filename_component(name ${program} NAME)
  execute_process(COMMAND ${program} --gtest_list_tests OUTPUT_VARIABLE listing RESULT_VARIABLE failed TIMEOUT 60)
  if(failed)
    add_test(${name}_NOT_BUILT ${name}_NOT_BUILT)
    set_tests_properties(${name}_NOT_BUILT PROPERTIES ${properties})
    return()
  endif()
  string(REGEX MATCHALL "\n[A-Za-z0-9_/]+\\." suites "\n${listing}")
  foreach(suite IN LISTS suites)
    string(STRIP ${suite} suite)
    add_test(${name}.${suite}all ${program} --gtest_filter=${suite}*)
    # It counts as skipped only if none passed and no list of failures follows.
    set_tests_properties(${name}.${suite}all PROPERTIES TIMEOUT 600 ${properties}
                         SKIP_REGULAR_EXPRESSION "PASSED  . 0 tests.\n(.  SKIPPED . [^\n]*\n)+$")
  endforeach()
endfunction()
