add_executable(marked_kernels_benchmark kernels.cu main.cpp)
smlease_add_untransformed(marked_kernels_benchmark kernels.cu)
target_link_libraries(marked_kernels_benchmark PRIVATE smlease::partition CUDA::cudart_static fmt::fmt)
