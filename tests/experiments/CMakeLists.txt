smlease_add_test(experiments_test SOURCES arrival_file_test.cpp common_test.cpp input_test.cpp metrics_test.cpp
                 placement_test.cpp results_test.cpp runner_test.cpp
                 LIBRARIES smlease::experiments)
target_compile_definitions(experiments_test PRIVATE SMLEASE_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/format-1"
                           SMLEASE_FAKE_NVML="$<TARGET_FILE:fake_nvml>")
add_library(fake_nvml MODULE fake_nvml.cpp)
add_dependencies(experiments_test fake_nvml)

# The command and its report are tested from Python, with whichever interpreter has the packages.
function(has_test_packages result python)
  execute_process(COMMAND ${python} -c "import matplotlib, pandas, pytest" RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(SMLEASE_TEST_PYTHON python3 VALIDATOR has_test_packages)

if(NOT SMLEASE_TEST_PYTHON)
  message(WARNING "No python3 has matplotlib, pandas and pytest, so the command and the report go untested")
  return()
endif()
if(SMLEASE_SANITIZE)
  set(selection -m "not slow")
else()
  set(python_only report)
endif()
foreach(name command models programs ${python_only})
  add_test(NAME ${name}_test COMMAND ${SMLEASE_TEST_PYTHON} -B -m pytest -q -p no:cacheprovider ${selection}
           ${name}_test.py WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name}_test PROPERTIES TIMEOUT 600 ENVIRONMENT
    "SMLEASE=$<TARGET_FILE:smlease_front>;SMLEASE_PYTHON=${SMLEASE_TEST_PYTHON};PYTHONPATH=${PROJECT_SOURCE_DIR}/python")
endforeach()
