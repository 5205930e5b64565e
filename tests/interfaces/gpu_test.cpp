#include "interfaces/random_programs.hpp"

#include <gtest/gtest.h>

namespace smlease::testing {
namespace {

TEST(RandomPrograms, EqualASerialRunOnAGpu) {
  const Hardware hardware = open_hardware();
  if (hardware.gpus.empty()) GTEST_SKIP() << "there is no GPU";
  check_random_programs(hardware, {.count = 300, .threads = 4, .launch = launch_mixing});
}

}  // namespace
}  // namespace smlease::testing
