# A project of its own, which finds an installed smlease.
cmake_minimum_required(VERSION 3.25)
project(installed LANGUAGES CXX)

find_package(smlease 0.1 REQUIRED)
add_executable(program main.cpp)
target_link_libraries(program PRIVATE smlease::smlease)

if(smlease_WITH_CUDA)
  enable_language(CUDA)
  add_executable(marked_kernel marked_kernel.cu)
  target_link_libraries(marked_kernel PRIVATE smlease::partition)  # Leases of SMs, without tasks.
endif()
