add_library(smlease_ptx_scan OBJECT direct_form.cpp flow_scan.cpp ptx_scan.cpp verdict.cpp wait_scan.cpp
                                    worker_form.cpp)
target_link_libraries(smlease_ptx_scan PUBLIC smlease_ptx fmt::fmt)
target_sources(smlease_partition PRIVATE $<TARGET_OBJECTS:smlease_ptx_scan>)

if(SMLEASE_WITH_CUDA)
  add_executable(smlease_guard main.cpp nvcc_steps.cpp ${PROJECT_SOURCE_DIR}/common/process.cpp)
  target_link_libraries(smlease_guard PRIVATE smlease_ptx smlease_ptx_scan)
  set_target_properties(smlease_guard PROPERTIES OUTPUT_NAME smlease-guard EXPORT_NAME guard)
  set_property(GLOBAL APPEND PROPERTY SMLEASE_LIBRARIES smlease_guard)
endif()
