include_directories(${PROJECT_SOURCE_DIR}/tests)
add_compile_definitions(CL_TARGET_OPENCL_VERSION=120)

add_library(driver_contract OBJECT contract.cpp)
target_link_libraries(driver_contract PUBLIC smlease GTest::gtest)
target_compile_options(driver_contract PRIVATE -O0)

smlease_add_test(drivers_test SOURCES fake_test.cpp host_test.cpp LIBRARIES driver_contract smlease_fakes)

if(SMLEASE_WITH_OPENCL)
  target_sources(drivers_test PRIVATE opencl_test.cpp)
  target_link_libraries(drivers_test PRIVATE OpenCL::OpenCL)
endif()

if(SMLEASE_WITH_CUDA)
  add_library(driver_test_kernels STATIC cuda_kernels.cu)
  smlease_add_untransformed(driver_test_kernels cuda_kernels.cu)
  target_link_libraries(driver_test_kernels PUBLIC smlease CUDA::cudart_static)

  smlease_add_test(cuda_driver_test GPU SOURCES cuda_test.cpp LIBRARIES driver_contract driver_test_kernels CUDA::cublas)
endif()
