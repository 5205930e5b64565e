// The everyday API needs neither CUDA's nor OpenCL's headers.
#include <smlease/smlease.hpp>

int main() {
  const smlease::Runtime runtime({.gpus = 0, .opencl = 0});
  return runtime.context({.cpus = 1}).run([] { return 0; });
}
