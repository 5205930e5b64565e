cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
endif()

find_package(smlease 0.1 REQUIRED)

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE smlease::smlease)

if(smlease_WITH_CUDA)
  add_executable(marked_kernel marked_kernel.cu)
  target_link_libraries(marked_kernel PRIVATE smlease::partition)
endif()
