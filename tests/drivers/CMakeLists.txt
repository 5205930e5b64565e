add_library(driver_contract OBJECT contract.cpp)
target_include_directories(driver_contract PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(driver_contract PUBLIC smlease GTest::gtest)
target_compile_options(driver_contract PRIVATE -O0)

smlease_add_test(drivers_test SOURCES fake_test.cpp host_test.cpp LIBRARIES driver_contract smlease_fakes)

if(SMLEASE_WITH_OPENCL)
  target_sources(drivers_test PRIVATE opencl_test.cpp)
  target_compile_definitions(drivers_test PRIVATE CL_TARGET_OPENCL_VERSION=120)
  target_link_libraries(drivers_test PRIVATE OpenCL::OpenCL)
endif()
