add_executable(growth_benchmark contexts.cpp data.cpp devices.cpp main.cpp tasks.cpp)
target_link_libraries(growth_benchmark PRIVATE smlease::smlease fmt::fmt)
