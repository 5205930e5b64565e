# What `cmake --install` gives: the command, the libraries, their headers, and the package for `find_package`.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/smlease)
set(header_dir ${CMAKE_INSTALL_INCLUDEDIR}/smlease)

get_property(libraries GLOBAL PROPERTY SMLEASE_LIBRARIES)
if(SKBUILD)
  set(without_links LIBRARY NAMELINK_SKIP)  # A wheel would hold them as copies.
endif()
install(TARGETS ${libraries} EXPORT smlease ${without_links})
install(EXPORT smlease NAMESPACE smlease:: FILE smleaseTargets.cmake DESTINATION ${package_dir})
install(TARGETS smlease_command smlease_front)

include(PublicHeaders)
foreach(header IN LISTS SMLEASE_PUBLIC_HEADERS)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION ${header_dir}/${folder})
endforeach()

configure_package_config_file(cmake/smleaseConfig.cmake.in smleaseConfig.cmake INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(smleaseConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/smleaseConfig.cmake ${PROJECT_BINARY_DIR}/smleaseConfigVersion.cmake
              cmake/Cuda20.cmake DESTINATION ${package_dir})
install(DIRECTORY cmake/ DESTINATION ${package_dir} FILES_MATCHING PATTERN *Guard*)
