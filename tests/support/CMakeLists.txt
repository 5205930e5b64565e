add_library(smlease_fakes STATIC fake_device.cpp fake_graph.cpp fake_queue.cpp)
target_include_directories(smlease_fakes PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(smlease_fakes PUBLIC smlease)
target_compile_options(smlease_fakes PRIVATE $<$<CONFIG:Release>:-O1>)
