set(python_test ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider)
set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python SMLEASE_PYTHON=${Python_EXECUTABLE}
                XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache)

function(smlease_add_python_test name)
  add_test(NAME python.${name} COMMAND ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(python.${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endfunction()

if(NOT TARGET smlease_python)
  message(STATUS "smlease: Python tests OFF, as Python_EXECUTABLE lacks nanobind or its headers")
  return()
endif()

foreach(name runtime tasks interpreter kernel experiments sweep)
  smlease_add_python_test(${name} ${python_test} ${name}_test.py)
endforeach()
smlease_add_python_test(gpu ${python_test} gpu)
set_tests_properties(python.gpu PROPERTIES LABELS gpu RESOURCE_LOCK gpu)
foreach(name tasks experiment sharing_policy marked_kernel libraries)
  smlease_add_python_test(example.${name} ${Python_EXECUTABLE} -B ${PROJECT_SOURCE_DIR}/examples/python/${name}.py)
  set_tests_properties(python.example.${name} PROPERTIES WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
set_tests_properties(python.example.marked_kernel python.example.libraries PROPERTIES LABELS gpu RESOURCE_LOCK gpu)
smlease_add_python_test(slurm ${CMAKE_CURRENT_SOURCE_DIR}/with_slurm.sh ${PROJECT_BINARY_DIR}/slurm ${python_test} slurm_test.py)
smlease_add_python_test(install ${CMAKE_CURRENT_SOURCE_DIR}/install_wheel.sh ${Python_EXECUTABLE} ${PROJECT_BINARY_DIR}
                        ${PROJECT_VERSION} -Ccmake.define.SMLEASE_WERROR=${SMLEASE_WERROR}
                        -Ccmake.define.CMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
                        -Ccmake.define.CMAKE_CXX_COMPILER_LAUNCHER=$CACHE{CMAKE_CXX_COMPILER_LAUNCHER})
# Without the other tests' environment, whose XDG_CACHE_HOME would hide ccache's objects.
set_tests_properties(python.install PROPERTIES TIMEOUT 1800 RUN_SERIAL ON ENVIRONMENT "")
