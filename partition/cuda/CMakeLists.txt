# The library's own kernels, for every GPU that the toolkit knows and as PTX for later ones, as an array in a header.
find_program(SMLEASE_BIN2C bin2c HINTS ${CUDAToolkit_BIN_DIR} REQUIRED)
add_custom_command(
  OUTPUT utility_image.h
  COMMAND ${CMAKE_CUDA_COMPILER} -fatbin -std=c++20 -arch=all-major -Wno-deprecated-gpu-targets
          "$<$<BOOL:${CMAKE_CUDA_HOST_COMPILER}>:-ccbin=${CMAKE_CUDA_HOST_COMPILER}>" -I${PROJECT_BINARY_DIR}/include
          -o utility_kernels.fatbin ${CMAKE_CURRENT_SOURCE_DIR}/host/utility_kernels.cu
  COMMAND ${SMLEASE_BIN2C} --const --static --type longlong --padd 0 --name kUtilityImage utility_kernels.fatbin
          > utility_image.h
  DEPENDS host/utility_kernels.cu device/state.cuh ../protocol.hpp
  BYPRODUCTS utility_kernels.fatbin
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(smlease_utility_image DEPENDS utility_image.h)
add_dependencies(smlease_partition smlease_utility_image)

target_sources(smlease_partition PRIVATE
  driver_api.cpp driver_library.cpp sm_resources.cpp
  host/control_pool.cpp host/direct_chain.cpp host/direct_launcher.cpp host/gpu.cpp host/gpu_lease.cpp
  host/green_pool.cpp host/kernel_cache.cpp host/lane.cpp host/lease_state.cpp host/utility_kernels.cpp
  host/watchdog.cpp host/worker_launcher.cpp)
target_include_directories(smlease_partition SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(smlease_partition PRIVATE ${CMAKE_DL_LIBS})
