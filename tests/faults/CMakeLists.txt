add_library(soak OBJECT soak.cpp)
target_link_libraries(soak PUBLIC smlease smlease_fakes GTest::gtest)
target_compile_options(soak PRIVATE -O1)

smlease_add_test(faults_test SOURCES soak_test.cpp sweep.cpp sweep_test.cpp LIBRARIES soak)

if(SMLEASE_WITH_CUDA)
  smlease_add_test(soak_gpu_test GPU SOURCES gpu_soak_test.cpp ../contexts/gpu_kernels.cu
                   LIBRARIES soak CUDA::cudart_static CUDA::cublas)
  smlease_add_untransformed(soak_gpu_test ../contexts/gpu_kernels.cu)
endif()
