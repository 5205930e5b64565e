#pragma once

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)

namespace smlease {

/// What a runtime has done to keep its handles coherent. A copy is that of one handle or part.
struct DataCounters {
  struct Copies {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
  };

  Copies to_devices{};
  Copies to_host{};
  Copies on_devices{};  ///< Between a whole and its parts.
  std::uint64_t conversions_to_device = 0;
  std::uint64_t conversions_to_host = 0;
};

/// The bytes that the runtime holds for handles in one device's memory.
struct MemoryUse {
  std::size_t cap = 0;
  std::size_t used = 0;
  std::size_t peak = 0;
  std::uint64_t evictions = 0;
};

}  // namespace smlease

#pragma GCC visibility pop
