smlease_add_test(matrix_market_test SOURCES matrix_market_test.cpp LIBRARIES smlease::kernels)
smlease_add_test(workloads_test GPU SOURCES cg_test.cpp workloads_test.cpp LIBRARIES smlease::kernels)
smlease_add_test(cholesky_test GPU SOURCES cholesky_test.cpp LIBRARIES smlease_cholesky)
