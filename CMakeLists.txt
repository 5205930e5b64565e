cmake_minimum_required(VERSION 3.25)
project(smlease VERSION 0.1.0 DESCRIPTION "Leases of CPU cores, OpenCL devices and GPU SMs" LANGUAGES CXX)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(BuildSettings)
include(Targets)
include(KernelGuard)
include(OptionalKokkos)

if(NOT SKBUILD)
  set(not_installed experiments/benchmarks examples)
endif()
foreach(layer IN LISTS SMLEASE_LAYERS not_installed ITEMS python)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${layer}/CMakeLists.txt)
    add_subdirectory(${layer})
  endif()
endforeach()

include(Install)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
