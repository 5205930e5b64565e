smlease_add_test(partition_test SOURCES dispatcher_test.cpp gpu_support_test.cpp kernel_call_test.cpp
                 LIBRARIES smlease::partition)
target_sources(partition_test PRIVATE arbiter_test.cpp lease_client_test.cpp ledger_test.cpp)
if(NOT SMLEASE_WITH_CUDA)
  return()
endif()

smlease_add_test(partition_gpu_test GPU SOURCES lane_test.cpp placement_test.cpp probes.cu shapes.cu
                 LIBRARIES smlease::partition CUDA::cudart_static)
smlease_add_untransformed(partition_gpu_test shapes.cu)

# One compilation gives the guard many kernels to judge, and another the same in a debug build.
file(GLOB device_headers ${PROJECT_SOURCE_DIR}/partition/cuda/*.cuh ${PROJECT_SOURCE_DIR}/partition/cuda/device/*.cuh)
set(make_ptx ${CMAKE_CUDA_COMPILER} -std=c++20 -arch=sm_90 -ptx -DSMLEASE_GUARDED -I${PROJECT_BINARY_DIR}/include
             ${CMAKE_CURRENT_SOURCE_DIR}/hazards.cu)
add_custom_command(OUTPUT hazards.ptx hazards_debug.ptx DEPENDS hazards.cu ${device_headers}
                   COMMAND ${make_ptx} -o hazards.ptx COMMAND ${make_ptx} -G -o hazards_debug.ptx)
target_sources(partition_test PRIVATE guard_test.cpp hazards.ptx hazards_debug.ptx)
target_compile_definitions(partition_test PRIVATE HAZARDS_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")

# Put before a pattern and a command, this passes if the command fails and its output matches.
set(fails_with ${PROJECT_SOURCE_DIR}/tests/support/fails_with.sh)

# Compiles refused.cu with the macro `case` and any further flags, and expects it to fail with `message`, if given.
function(add_refusal case message)
  if(message)
    set(expectation ${fails_with} "error.*${message}")
  endif()
  add_test(NAME refused.${case}
           COMMAND ${expectation} $<TARGET_FILE:smlease_guard>
                   ${CMAKE_CUDA_COMPILER} -std=c++20 -arch=sm_90 -cubin -I${PROJECT_BINARY_DIR}/include
                   -D${case} ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/refused.cu -o ${case}.cubin)
  set_tests_properties(refused.${case} PROPERTIES TIMEOUT 120)
endfunction()

add_refusal(NOTHING "")
add_refusal(NOTHING_WHEN_DEBUGGING "" -G)
add_refusal(INLINED_BLOCK_INDEX "reads blockIdx or gridDim")
add_refusal(FUNCTION_POINTER "reads blockIdx or gridDim.*called_helper")
add_refusal(SEPARATE_FUNCTION "compiled separately.*helper_elsewhere" -rdc=true)
add_refusal(GRID_SYNC "uses a grid group")
add_refusal(CLUSTER "uses thread block clusters")
add_refusal(CHILD_LAUNCH "launches a child kernel" -rdc=true)
add_refusal(EXIT "uses the instruction exit")
add_refusal(NAMED_BARRIER "named barrier 1")
add_refusal(NESTED_YIELD "smlease_end_of_the_kernel_body")
add_refusal(ARGUMENT_COUNT "the number of arguments differs")
add_refusal(CONST_ARGUMENT "an argument does not convert")
add_refusal(UNMARKED "first parameter must be SMLEASE_KERNEL_ARGS")

# Without the guard nothing builds, unless that is asked for. With that, marked kernels build for every kind of GPU.
set(plain_nvcc ${CMAKE_CUDA_COMPILER} -std=c++20 -fatbin -I${PROJECT_BINARY_DIR}/include
               ${CMAKE_CURRENT_SOURCE_DIR}/refused.cu)
add_test(NAME refused.UNGUARDED
         COMMAND ${fails_with} "error.*put smlease-guard before nvcc" ${plain_nvcc} -arch=sm_90 -o unguarded.fatbin)
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13)
  add_test(NAME refused.NOTHING_ON_ANY_GPU COMMAND ${plain_nvcc} -DSMLEASE_UNGUARDED -arch=all-major -o any.fatbin)
endif()

# The compiler accepts this case, so it shows that a target gets the guard just by linking something that links smlease.
add_library(links_smlease INTERFACE)
target_link_libraries(links_smlease INTERFACE $<BUILD_INTERFACE:smlease::partition>)
add_library(refused_target OBJECT EXCLUDE_FROM_ALL refused.cu)
target_compile_definitions(refused_target PRIVATE CALLED_GRID_SIZE)
target_link_libraries(refused_target PRIVATE links_smlease)
add_test(NAME refused.CALLED_GRID_SIZE
         COMMAND ${fails_with} "error: marked kernel kernel.* reads blockIdx or gridDim.*called_helper"
                 ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target refused_target)
set_tests_properties(refused.CALLED_GRID_SIZE PROPERTIES RUN_SERIAL TRUE TIMEOUT 120)
