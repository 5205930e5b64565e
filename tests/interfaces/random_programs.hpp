#pragma once

#include "interfaces/mixing.hpp"

#include <smlease/drivers/hardware.hpp>

#include <functional>

namespace smlease::testing {

struct RandomPrograms {
  unsigned count = 0;  ///< The environment variable SMLEASE_RANDOM_PROGRAMS takes its place.
  unsigned threads = 2;
  std::function<void(CudaTask&, const Mixing&)> launch{};  ///< For GPUs that are not fakes.
};

/// Runs seeded programs on all of `hardware` under a tight cap, and compares every read with a serial interpreter.
void check_random_programs(const Hardware& hardware, const RandomPrograms& options);

}  // namespace smlease::testing
