find_package(PkgConfig REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.1)

target_sources(smlease PRIVATE hardware.cpp host_copy.cpp memory_pool.cpp scratch.cpp
                               cpu/host_device.cpp cpu/quota.cpp cpu/topology.cpp opencl/program.cpp)
target_link_libraries(smlease PRIVATE PkgConfig::hwloc)

target_sources(smlease PRIVATE cuda/absent.cpp)

if(SMLEASE_WITH_OPENCL)
  target_sources(smlease PRIVATE opencl/command_queue.cpp opencl/device.cpp opencl/environment.cpp opencl/kernel.cpp)
  target_link_libraries(smlease PRIVATE OpenCL::OpenCL)
else()
  target_sources(smlease PRIVATE opencl/absent.cpp)
endif()
