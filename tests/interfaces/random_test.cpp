#include "interfaces/random_programs.hpp"
#include "support/fake_device.hpp"

#include <gtest/gtest.h>

namespace smlease::testing {
namespace {

TEST(RandomPrograms, EqualASerialRunOnFakeDevices) {
  check_random_programs(fake_hardware({.cores = 2, .gpus = 2, .opencl = 1}), {.count = 200});
}

TEST(RandomPrograms, EqualASerialRunWithOpenCl) {
  const Hardware hardware = open_hardware({.gpus = 0});
  if (hardware.opencl.empty()) GTEST_SKIP() << "there is no OpenCL device";
  check_random_programs(hardware, {.count = 60});
}

}  // namespace
}  // namespace smlease::testing
