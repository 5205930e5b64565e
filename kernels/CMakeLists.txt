find_package(Eigen3 3.4 REQUIRED NO_MODULE)

# Makes a text file into a string literal that `target` can include as "NAME.inc".
function(smlease_embed target file)
  cmake_path(GET file FILENAME name)
  file(READ ${file} text)
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()

smlease_add_library(smlease_kernels kernels)
target_sources(smlease_kernels PRIVATE parameters.cpp sm_probe.cpp workload.cpp
  support/accumulator.cpp support/setup.cpp support/matrix_market.cpp support/products.cpp support/text_file.cpp
  cg/solver.cpp cg/steps_cpu.cpp cg/steps_opencl.cpp workloads/cg.cpp
  workloads/cholesky.cpp workloads/folds.cpp workloads/gemm.cpp workloads/mlp.cpp workloads/spmv.cpp
  workloads/streaming.cpp workloads/stressors.cpp)
target_link_libraries(smlease_kernels PUBLIC smlease PRIVATE smlease_cholesky Eigen3::Eigen)
target_compile_definitions(smlease_kernels PRIVATE EIGEN_DONT_PARALLELIZE)
smlease_embed(smlease_kernels opencl.cl)

if(SMLEASE_WITH_CUDA)
  target_sources(smlease_kernels PRIVATE cg/steps_cuda.cu cuda/launches.cu cuda/present.cpp)
  smlease_add_untransformed(smlease_kernels cuda/launches.cu)
  target_link_libraries(smlease_kernels PRIVATE CUDA::cublas CUDA::cusparse)
else()
  target_sources(smlease_kernels PRIVATE cg/steps_cuda_absent.cpp cuda/absent.cpp)
endif()

if(SMLEASE_WITH_KOKKOS)
  # A target of its own, as Kokkos with CUDA sends every source of a target that links it through nvcc.
  add_library(smlease_kokkos_workload OBJECT workloads/kokkos.cpp)
  target_link_libraries(smlease_kokkos_workload PRIVATE smlease smlease_kokkos)
  target_link_libraries(smlease_kernels PRIVATE smlease_kokkos_workload)
else()
  target_sources(smlease_kernels PRIVATE workloads/kokkos_absent.cpp)
endif()

add_subdirectory(cholesky)
