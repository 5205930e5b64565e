add_executable(data_benchmark main.cpp stream.cu)
target_link_libraries(data_benchmark PRIVATE smlease::smlease CUDA::cudart_static fmt::fmt)
