find_package(Eigen3 3.4 REQUIRED NO_MODULE)

add_library(random_programs OBJECT random_programs.cpp)
target_link_libraries(random_programs PUBLIC smlease smlease_fakes GTest::gtest)
target_compile_options(random_programs PRIVATE -O0)

smlease_add_test(interfaces_test SOURCES access_test.cpp failure_test.cpp homes_test.cpp layouts_test.cpp memory_test.cpp
                 parts_test.cpp random_test.cpp LIBRARIES random_programs)

smlease_add_test(views_test SOURCES eigen_test.cpp LIBRARIES smlease_fakes Eigen3::Eigen)
if(SMLEASE_WITH_KOKKOS)
  target_sources(views_test PRIVATE kokkos_test.cpp)
  target_link_libraries(views_test PRIVATE smlease_kokkos)
endif()

if(SMLEASE_WITH_CUDA)
  smlease_add_test(interfaces_gpu_test GPU SOURCES gpu_test.cpp mixing.cu LIBRARIES random_programs CUDA::cudart_static)
endif()
