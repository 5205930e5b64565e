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
  message(STATUS "smlease: tests of the command and the report OFF, as no python3 has matplotlib, pandas and pytest")
  return()
endif()

function(add_command_test name)
  add_test(NAME ${name} COMMAND ${SMLEASE_TEST_PYTHON} -B -m pytest -q -p no:cacheprovider ${ARGN}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT
    "SMLEASE=$<TARGET_FILE:smlease_front>;SMLEASE_PYTHON=${SMLEASE_TEST_PYTHON};PYTHONPATH=${PROJECT_SOURCE_DIR}/python")
endfunction()

if(SMLEASE_SANITIZE STREQUAL thread)  # The others add only the reading and writing of files to experiments_test's runs.
  set(with_threads -k "interruption or hypervisor or trace_has_the_tasks")
endif()
add_command_test(command_test command_test.py -m "not slow" ${with_threads})
add_command_test(models_test models_test.py -m "not slow")
add_command_test(programs_test programs_test.py -m "not slow")
if(NOT SMLEASE_SANITIZE)
  add_command_test(full_size_test command_test.py models_test.py programs_test.py -m slow)
  add_command_test(report_test report_test.py)
endif()
