# smlease-guard has its own copy of these objects, so that it builds before the libraries and runs without them.
add_library(smlease_ptx OBJECT call_graph.cpp code.cpp edits.cpp module.cpp values.cpp)
target_include_directories(smlease_ptx PUBLIC ${PROJECT_BINARY_DIR}/include)
target_sources(smlease_partition PRIVATE $<TARGET_OBJECTS:smlease_ptx>)
