find_package(GTest REQUIRED)
include(GoogleTest)

smlease_add_precompiled_headers(precompiled_for_tests <future> <gmock/gmock.h>)
target_link_libraries(precompiled_for_tests PRIVATE GTest::gmock)
target_compile_options(precompiled_for_tests PRIVATE -O0)

# Makes one test program. GPU marks its tests with the label `gpu`; they skip themselves on machines without one.
function(smlease_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "GPU" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  # Optimising test bodies would double the build's time and check nothing more.
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  smlease_use_precompiled_headers(${name} precompiled_for_tests)
  if(arg_GPU)
    set(properties LABELS gpu RESOURCE_LOCK gpu)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT 120 ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache ${properties})
endfunction()

set(folders support partition drivers interfaces contexts faults kernels experiments)
if(NOT SMLEASE_SANITIZE)  # These run none of the code, or load it into programs that have no sanitizer.
  list(APPEND folders docs package python)
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
