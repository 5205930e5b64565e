smlease_add_test(faults_test SOURCES sweep.cpp sweep_test.cpp LIBRARIES smlease smlease_fakes)
