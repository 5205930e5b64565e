add_executable(submit_benchmark submit.cpp)
target_link_libraries(submit_benchmark PRIVATE smlease::kernels)
