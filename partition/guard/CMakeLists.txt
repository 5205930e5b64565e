# The tool has its own copy of the scan, so that it builds before the libraries and runs without them.
add_library(smlease_ptx_scan OBJECT flow_scan.cpp ptx_code.cpp ptx_module.cpp ptx_scan.cpp ptx_values.cpp)
target_include_directories(smlease_ptx_scan PUBLIC ${PROJECT_BINARY_DIR}/include)
target_sources(smlease_partition PRIVATE $<TARGET_OBJECTS:smlease_ptx_scan>)

if(SMLEASE_WITH_CUDA)
  add_executable(smlease_guard main.cpp ${PROJECT_SOURCE_DIR}/common/process.cpp)
  target_link_libraries(smlease_guard PRIVATE smlease_ptx_scan)
  set_target_properties(smlease_guard PROPERTIES OUTPUT_NAME smlease-guard EXPORT_NAME guard)
  set_property(GLOBAL APPEND PROPERTY SMLEASE_LIBRARIES smlease_guard)
endif()
