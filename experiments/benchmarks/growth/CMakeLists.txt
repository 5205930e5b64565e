add_executable(growth_benchmark main.cpp)
target_link_libraries(growth_benchmark PRIVATE smlease::smlease fmt::fmt)
