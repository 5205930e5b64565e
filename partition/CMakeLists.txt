target_sources(smlease_partition PRIVATE dispatcher.cpp gpu_support.cpp index_set.cpp kernel_call.cpp
                                         sm_groups.cpp)
target_sources(smlease_partition PRIVATE arbitration/arbiter.cpp arbitration/lease_client.cpp arbitration/ledger.cpp
                                         arbitration/lending_policy.cpp arbitration/local_arbiter.cpp)
add_subdirectory(ptx)
add_subdirectory(guard)
add_subdirectory(nvrtc)
if(SMLEASE_WITH_CUDA)
  add_subdirectory(cuda)
endif()
