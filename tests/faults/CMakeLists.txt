add_library(soak OBJECT soak.cpp)
target_link_libraries(soak PUBLIC smlease smlease_fakes GTest::gtest)
target_compile_options(soak PRIVATE $<$<CONFIG:Release>:-O1>)

smlease_add_test(faults_test SOURCES soak_test.cpp sweep.cpp sweep_test.cpp LIBRARIES soak)

if(SMLEASE_WITH_CUDA)
  smlease_add_test(soak_gpu_test GPU SOURCES gpu_soak_test.cpp LIBRARIES soak contexts_gpu_kernels CUDA::cublas)
endif()
