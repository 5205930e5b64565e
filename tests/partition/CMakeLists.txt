smlease_add_test(partition_test SOURCES dispatcher_test.cpp kernel_call_test.cpp LIBRARIES smlease::partition)
if(NOT SMLEASE_WITH_CUDA)
  return()
endif()

smlease_add_test(partition_gpu_test GPU SOURCES lane_test.cpp placement_test.cpp probes.cu shapes.cu
                 LIBRARIES smlease::partition CUDA::cudart_static)
smlease_add_untransformed(partition_gpu_test shapes.cu)

# Compiles refused.cu with the macro `case` and any further flags, and expects `message`.
function(add_refusal case message)
  add_test(NAME refused.${case}
           COMMAND smlease_guard ${CMAKE_CUDA_COMPILER} -std=c++20 -arch=sm_90 -cubin -I${PROJECT_BINARY_DIR}/include
                   -D${case} ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/refused.cu -o ${case}.cubin)
  if(message)
    set_tests_properties(refused.${case} PROPERTIES PASS_REGULAR_EXPRESSION "error.*${message}")
  endif()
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

# The compiler accepts this case, so it shows that a target gets the guard just by linking something that links smlease.
add_library(links_smlease INTERFACE)
target_link_libraries(links_smlease INTERFACE $<BUILD_INTERFACE:smlease::partition>)
add_library(refused_target OBJECT EXCLUDE_FROM_ALL refused.cu)
target_compile_definitions(refused_target PRIVATE CALLED_GRID_SIZE)
target_link_libraries(refused_target PRIVATE links_smlease)
add_test(NAME refused.CALLED_GRID_SIZE COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target refused_target)
set_tests_properties(refused.CALLED_GRID_SIZE PROPERTIES RUN_SERIAL TRUE TIMEOUT 120
                     PASS_REGULAR_EXPRESSION "error: marked kernel kernel.* reads blockIdx or gridDim.*called_helper")
