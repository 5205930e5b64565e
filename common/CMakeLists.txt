target_sources(smlease_partition PRIVATE atomic_file.cpp error.cpp process.cpp table.cpp text.cpp
  threading/acting.cpp threading/background_executor.cpp threading/origin.cpp threading/start_thread.cpp
  threading/thread_role.cpp threading/thread_family.cpp threading/waiting.cpp)

set(version_header ${PROJECT_BINARY_DIR}/include/smlease/version.hpp)
configure_file(version.hpp.in ${version_header} @ONLY)
install(FILES ${version_header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/smlease)
