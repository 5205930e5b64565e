smlease_add_test(contexts_test SOURCES leases_test.cpp tasks_test.cpp LIBRARIES smlease smlease_fakes)
