target_sources(smlease_partition PRIVATE dispatcher.cpp index_set.cpp kernel_call.cpp ledger.cpp)
if(SMLEASE_WITH_CUDA AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/cuda/CMakeLists.txt)
  add_subdirectory(cuda)
endif()
