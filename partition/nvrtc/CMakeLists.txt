# A library of its own, so that only the programs that compile kernels at run time need NVRTC.
add_library(smlease_nvrtc STATIC EXCLUDE_FROM_ALL)
target_link_libraries(smlease_nvrtc PUBLIC smlease_partition PRIVATE fmt::fmt)
if(NOT SMLEASE_WITH_CUDA)
  target_sources(smlease_nvrtc PRIVATE absent.cpp)
  return()
endif()

target_sources(smlease_nvrtc PRIVATE compiler.cpp)
list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_include)
target_compile_definitions(smlease_nvrtc PRIVATE SMLEASE_CUDA_INCLUDE="${cuda_include}")
# NVRTC opens its built-ins by name, which fails unless they are loaded already or on the system's library path.
find_library(SMLEASE_NVRTC_BUILTINS nvrtc-builtins HINTS ${CUDAToolkit_LIBRARY_DIR} REQUIRED)
find_library(SMLEASE_NVJITLINK nvJitLink HINTS ${CUDAToolkit_LIBRARY_DIR} REQUIRED)
target_link_libraries(smlease_nvrtc PUBLIC CUDA::nvrtc ${SMLEASE_NVJITLINK}
                      -Wl,--no-as-needed ${SMLEASE_NVRTC_BUILTINS} -Wl,--as-needed)
