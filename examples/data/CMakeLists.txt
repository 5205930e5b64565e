smlease_add_example(own_layout SOURCES own_layout.cpp LIBRARIES smlease::smlease)
smlease_add_example(parts SOURCES parts.cpp LIBRARIES smlease::smlease)

# These use a GPU if there is one, and run without.
if(SMLEASE_WITH_CUDA)
  find_package(Eigen3 3.4 REQUIRED NO_MODULE)
  smlease_add_example(round_trip GPU SOURCES round_trip.cu LIBRARIES smlease::smlease)
  smlease_add_example(increments GPU SOURCES increments.cu LIBRARIES smlease::smlease)
  smlease_add_example(tiled_product GPU SOURCES tiled_product.cpp tiled_product_kernel.cu
                      LIBRARIES smlease::smlease Eigen3::Eigen)
  smlease_add_example(multiformat GPU SOURCES multiformat.cu LIBRARIES smlease::smlease)
  set_tests_properties(example.round_trip example.multiformat PROPERTIES ENVIRONMENT "POCL_DEVICES=pthread pthread")
endif()
