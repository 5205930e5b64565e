find_package(Eigen3 3.4 REQUIRED NO_MODULE)

smlease_add_library(smlease_cholesky cholesky)
target_sources(smlease_cholesky PRIVATE blas_eigen.cpp codelets.cpp factorization.cpp problem.cpp tiled_matrix.cpp)
target_link_libraries(smlease_cholesky PUBLIC smlease PRIVATE Eigen3::Eigen)
target_compile_definitions(smlease_cholesky PRIVATE EIGEN_DONT_PARALLELIZE)

if(SMLEASE_WITH_CUDA AND TARGET CUDA::cusolver)
  target_sources(smlease_cholesky PRIVATE cuda/blas.cpp cuda/inverse.cu cuda/products.cpp cuda/substitution.cu)
  target_link_libraries(smlease_cholesky PRIVATE CUDA::cublas CUDA::cublasLt CUDA::cusolver)
else()
  target_sources(smlease_cholesky PRIVATE cuda/absent.cpp)
endif()
