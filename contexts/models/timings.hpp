#pragma once

#include <smlease/contexts/any_codelet.hpp>
#include <smlease/contexts/worker.hpp>

#include <array>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>

namespace smlease::detail {

/// How long tasks have taken, by codelet, memory of the worker, size of the data and number of SMs. Thread-safe.
class Timings {
 public:
  struct Case {
    const CodeletState& codelet;
    MemoryId memory;
    std::size_t bytes;
  };

  void observe(const Case& what, int sms, double seconds);

  /// The median of recent samples. For another number of SMs, that of the nearest one, as if it scaled perfectly.
  [[nodiscard]] std::optional<double> expect(const Case& what, int sms) const;

 private:
  struct Samples {
    std::array<double, 7> recent{};
    std::size_t count = 0;
    std::optional<double> median;
  };
  using Key = std::tuple<std::size_t, MemoryId, std::size_t>;

  [[nodiscard]] static Key key_of(const Case& what);

  mutable std::mutex mutex_;
  std::map<Key, std::map<int, Samples>> cases_;
};

}  // namespace smlease::detail
