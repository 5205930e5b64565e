target_sources(smlease_partition PRIVATE cuda_waits.cpp dispatcher.cpp form_choice.cpp gpu_support.cpp
                                         hardware_queues.cpp index_set.cpp kernel_call.cpp launch_times.cpp sm_groups.cpp)
target_sources(smlease_partition PRIVATE arbitration/arbiter.cpp arbitration/lease_client.cpp arbitration/ledger.cpp
                                         arbitration/lending_policy.cpp arbitration/local_arbiter.cpp)
target_sources(smlease_partition PRIVATE domain/domain.cpp domain/gpu_member.cpp domain/gpu_shares.cpp
                                         domain/interposer_links.cpp
                                         domain/ledger_layout.cpp domain/lock_file.cpp domain/tenant.cpp)
add_subdirectory(ptx)
add_subdirectory(guard)
add_subdirectory(nvrtc)
if(SMLEASE_WITH_CUDA)
  add_subdirectory(cuda)
endif()
target_link_libraries(smlease_partition PRIVATE ${CMAKE_DL_LIBS})
