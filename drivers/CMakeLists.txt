target_sources(smlease PRIVATE hardware.cpp)
