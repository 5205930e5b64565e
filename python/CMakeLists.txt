# The Python package. It is built if the interpreter has nanobind, and can be imported from `python` in the build folder.
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET)
endif()
if(NOT nanobind_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "The package needs nanobind and Python's headers, which Debian and Ubuntu have in python3-dev")
  endif()
  message(STATUS "smlease: Python package OFF")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/smlease)
set(sources experiments.cpp handles.cpp interpreter.cpp kernels.cpp leases.cpp module.cpp parts.cpp
            streams.cpp tasks.cpp)
if(SMLEASE_WITH_CUDA)
  list(APPEND sources cuda_streams.cpp)
else()
  list(APPEND sources cuda_absent.cpp)
endif()
list(TRANSFORM sources PREPEND bindings/)

nanobind_add_module(smlease_python NB_SUPPRESS_WARNINGS ${sources})
set_target_properties(smlease_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                                                INSTALL_RPATH $ORIGIN/native/${CMAKE_INSTALL_LIBDIR})
target_link_libraries(smlease_python PRIVATE smlease_experiments smlease_nvrtc fmt::fmt)
if(SMLEASE_WITH_CUDA)
  target_include_directories(smlease_python SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()

file(MAKE_DIRECTORY ${package}/native)
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/smlease smlease/*.py smlease/py.typed)
foreach(entry IN LISTS entries ITEMS report)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/smlease/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
foreach(entry bin include lib)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/${entry} ${package}/native/${entry} SYMBOLIC)
endforeach()

nanobind_add_stub(smlease_stubs MODULE smlease._core OUTPUT ${package}/_core.pyi
                  PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} DEPENDS smlease_python)

# In a wheel, the C++ installation is the folder `native` of the package.
if(SKBUILD)
  install(TARGETS smlease_python DESTINATION ${SKBUILD_PLATLIB_DIR}/smlease)
  install(FILES ${package}/_core.pyi DESTINATION ${SKBUILD_PLATLIB_DIR}/smlease)
endif()
