if(NOT SMLEASE_TEST_PYTHON)
  return()
endif()

function(smlease_add_tenant_test name)
  add_test(NAME tenants.${name} COMMAND ${SMLEASE_TEST_PYTHON} -B -m pytest -q -p no:cacheprovider ${name}_test.py
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(tenants.${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77
                                                  ENVIRONMENT "SMLEASE=$<TARGET_FILE:smlease_front>;${ARGN}")
endfunction()

add_executable(runtime_program runtime_program.cpp)
target_link_libraries(runtime_program PRIVATE smlease fmt::fmt)
smlease_add_tenant_test(exec RUNTIME_PROGRAM=$<TARGET_FILE:runtime_program>)
if(NOT TARGET interposer)
  return()
endif()

# These have a folder to themselves, where nothing else finds the fake. The library path decides which driver it gets.
add_library(fake_cuda SHARED fake_driver.cpp fake_gpu.cpp fake_graphs.cpp)
target_include_directories(fake_cuda SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
# Like the real driver it exports nothing of the C++ library, which would keep it from being unloaded.
file(CONFIGURE OUTPUT fake_cuda.map CONTENT "{ global: cu*; local: *; };\n")
target_link_options(fake_cuda PRIVATE LINKER:-Bsymbolic-functions
                    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/fake_cuda.map)
add_executable(scripted_program scripted_program.cpp)
target_link_libraries(scripted_program PRIVATE fake_cuda)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_executable(scope_test scope_test.cpp)
target_include_directories(scope_test PRIVATE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(scope_test PRIVATE fake_cuda GTest::gmock GTest::gtest_main ${CMAKE_DL_LIBS})
smlease_use_precompiled_headers(scope_test precompiled_for_tests)
set_target_properties(scripted_program scope_test PROPERTIES SKIP_BUILD_RPATH ON
                                                             RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_executable(run_on_fake_gpu run_on_fake_gpu.cpp ${PROJECT_SOURCE_DIR}/examples/sharing_policy/policy.cpp)
target_link_libraries(run_on_fake_gpu PRIVATE smlease::experiments smlease_fakes)
set_target_properties(run_on_fake_gpu PROPERTIES SMLEASE_STATIC ON)
foreach(target run_on_fake_gpu runtime_program fake_cuda scripted_program scope_test)
  target_compile_options(${target} PRIVATE -O0)
endforeach()
smlease_add_tenant_test(interposer SCRIPTED_PROGRAM=$<TARGET_FILE:scripted_program>)
smlease_add_tenant_test(scenario SCRIPTED_PROGRAM=$<TARGET_FILE:scripted_program>
                        RUN_ON_FAKE_GPU=$<TARGET_FILE:run_on_fake_gpu>)

if(SMLEASE_WITH_CUDA)
  add_executable(nvcc_program programs/nvcc_program.cu)
  target_compile_options(nvcc_program PRIVATE --default-stream=per-thread)
  smlease_add_tenant_test(gpu NVCC_PROGRAM=$<TARGET_FILE:nvcc_program> RUNTIME_PROGRAM=$<TARGET_FILE:runtime_program>)
  smlease_add_tenant_test(scenario_gpu NVCC_PROGRAM=$<TARGET_FILE:nvcc_program>)
  add_executable(long_kernels_program programs/long_kernels.cu)
  set_target_properties(long_kernels_program PROPERTIES CUDA_ARCHITECTURES 90)
  smlease_add_tenant_test(slicing_gpu LONG_KERNELS_PROGRAM=$<TARGET_FILE:long_kernels_program>)
  set_tests_properties(tenants.gpu tenants.scenario_gpu tenants.slicing_gpu PROPERTIES LABELS gpu RESOURCE_LOCK gpu)
endif()

# The same kernels in each kind of image that a program may load. Nothing here has threads.
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8 AND NOT SMLEASE_SANITIZE STREQUAL thread)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/programs/long_kernels.cu)
  set(nvcc ${CUDAToolkit_NVCC_EXECUTABLE} -lineinfo)
  set(images long_kernels.ptx long_kernels.cubin long_kernels.90a.fatbin long_kernels.unfused.fatbin)
  set(commands COMMAND ${nvcc} -arch=sm_90 -ptx ${source}
               COMMAND ${nvcc} -arch=sm_90 -cubin long_kernels.ptx
               COMMAND ${nvcc} -gencode=arch=compute_90a,code=sm_90a -gencode=arch=compute_90,code=compute_90 -fatbin
                       long_kernels.ptx -o long_kernels.90a.fatbin
               COMMAND ${nvcc} -arch=sm_90 -fmad=false -fatbin long_kernels.ptx -o long_kernels.unfused.fatbin)
  foreach(mode none speed default)
    list(APPEND images long_kernels.${mode}.fatbin)
    list(APPEND commands COMMAND ${nvcc} -arch=compute_90 --compress-mode=${mode} -fatbin long_kernels.ptx
                                 -o long_kernels.${mode}.fatbin)
  endforeach()
  add_custom_command(OUTPUT ${images} DEPENDS ${source} ${commands})
  smlease_add_test(slicing_test SOURCES slicing_test.cpp ${PROJECT_SOURCE_DIR}/common/process.cpp ${images}
                   LIBRARIES slicing smlease_ptx smlease_ptx_scan)
  target_compile_definitions(slicing_test PRIVATE IMAGES_FOLDER="${CMAKE_CURRENT_BINARY_DIR}"
                                                  PTXAS="${CUDAToolkit_BIN_DIR}/ptxas")
endif()
