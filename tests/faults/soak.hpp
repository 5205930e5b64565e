#pragma once

#include <smlease/smlease.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace smlease::testing {

/// Makes each value `3 * value + number`, so that work which is lost, doubled or out of order shows.
using SoakUpdate = Codelet<unsigned, VectorView<unsigned>>;

struct SoakOptions {
  std::chrono::duration<double> length;  ///< `SMLEASE_SOAK_SECONDS` in the environment overrides it.
  std::size_t unit;                      ///< Handles have 1, 2 or 4 times as many values, and parts a quarter of that.
  SoakUpdate marked;
  SoakUpdate library;
  std::function<void(const HeldStream&)> use_stream;  ///< Queues some work and checks its result.
  std::function<std::int64_t()> device_bytes;         ///< In use, by anyone.

  // How much the bytes may grow after the warm-up.
  std::int64_t resident_slack;
  std::int64_t heap_slack;
  std::int64_t device_slack;
};

/// Keeps the runtime's first GPU busy from five threads, under a cap that forces evictions: a lender, a borrower, and
/// three that open, resize, nest and close contexts and make, split and drop handles. Checks every result. Stops them
/// ten times to measure the process, prints that, and fails if it grows after the first three tenths.
void soak(const Runtime& runtime, const SoakOptions& options);

}  // namespace smlease::testing
