find_package(GTest REQUIRED)
include(GoogleTest)

# Makes one test program. GPU marks its tests with the label `gpu`; they skip themselves on machines without one.
function(smlease_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "GPU" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  # Optimising test bodies would double the build's time and check nothing more.
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  if(arg_GPU)
    set(properties LABELS gpu RESOURCE_LOCK gpu)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT 120 ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache ${properties})
endfunction()

add_subdirectory(support)
foreach(folder IN LISTS SMLEASE_LAYERS ITEMS faults docs package python)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
