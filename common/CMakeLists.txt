target_sources(smlease_partition PRIVATE error.cpp text.cpp)
