include_directories(${PROJECT_SOURCE_DIR}/tests)
add_compile_definitions(CL_TARGET_OPENCL_VERSION=120)

add_library(driver_contract OBJECT contract.cpp)
target_link_libraries(driver_contract PUBLIC smlease GTest::gtest)
target_compile_options(driver_contract PRIVATE -O0)

smlease_add_test(drivers_test SOURCES environment_test.cpp fake_test.cpp host_test.cpp
                 LIBRARIES driver_contract smlease_fakes ${CMAKE_DL_LIBS})

if(SMLEASE_WITH_OPENCL)
  target_sources(drivers_test PRIVATE opencl_test.cpp)
  target_link_libraries(drivers_test PRIVATE OpenCL::OpenCL)
endif()

if(SMLEASE_WITH_CUDA)
  add_library(broken_libcuda SHARED broken_libcuda.cpp)
  target_link_libraries(broken_libcuda PRIVATE CUDA::toolkit)
  set_target_properties(broken_libcuda PROPERTIES NO_SONAME ON LINK_OPTIONS LINKER:-soname,libcuda.so.1)
  add_dependencies(drivers_test broken_libcuda)
  target_compile_definitions(drivers_test PRIVATE BROKEN_LIBCUDA="$<TARGET_FILE:broken_libcuda>")

  smlease_add_test(cuda_driver_test GPU SOURCES cuda_kernels.cu cuda_test.cpp
                   LIBRARIES driver_contract CUDA::cudart_static CUDA::cublas)
  smlease_add_untransformed(cuda_driver_test cuda_kernels.cu)
endif()
