if(NOT SMLEASE_WITH_CUDA)
  return()
endif()

smlease_add_test(partition_gpu_test GPU SOURCES lane_test.cpp placement_test.cpp probes.cu shapes.cu
                 LIBRARIES smlease::partition CUDA::cudart_static)
smlease_add_untransformed(partition_gpu_test shapes.cu)
