# The library's own kernels, for every GPU that the toolkit knows and as PTX for later ones, as an array in a header.
find_program(SMLEASE_BIN2C bin2c HINTS ${CUDAToolkit_BIN_DIR} REQUIRED)
add_custom_command(
  OUTPUT service_image.h
  COMMAND ${CMAKE_CUDA_COMPILER} -fatbin -std=c++20 -arch=all-major -Wno-deprecated-gpu-targets
          "$<$<BOOL:${CMAKE_CUDA_HOST_COMPILER}>:-ccbin=${CMAKE_CUDA_HOST_COMPILER}>" -I${PROJECT_BINARY_DIR}/include
          -o service_kernels.fatbin ${CMAKE_CURRENT_SOURCE_DIR}/host/service_kernels.cu
  COMMAND ${SMLEASE_BIN2C} --const --static --type longlong --padd 0 --name kServiceImage service_kernels.fatbin
          > service_image.h
  DEPENDS host/service_kernels.cu device/state.cuh ../protocol.hpp
  BYPRODUCTS service_kernels.fatbin
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(smlease_service_image DEPENDS service_image.h)
add_dependencies(smlease_partition smlease_service_image)

target_sources(smlease_partition PRIVATE
  driver_api.cpp gpu.cpp gpu_lease.cpp lane.cpp
  host/board_pool.cpp host/green_pool.cpp host/kernel_cache.cpp host/lease_state.cpp host/service_kernels.cpp
  host/watchdog.cpp)
target_include_directories(smlease_partition SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(smlease_partition PRIVATE ${CMAKE_DL_LIBS})
