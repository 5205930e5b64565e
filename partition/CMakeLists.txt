target_sources(smlease_partition PRIVATE dispatcher.cpp gpu_support.cpp index_set.cpp kernel_call.cpp ledger.cpp
                                         sm_groups.cpp)
add_subdirectory(ptx)
add_subdirectory(guard)
add_subdirectory(nvrtc)
if(SMLEASE_WITH_CUDA)
  add_subdirectory(cuda)
endif()
