if(SMLEASE_WITH_CUDA)
  add_subdirectory(lending)
  add_subdirectory(marked_kernels)
endif()
