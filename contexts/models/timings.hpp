#pragma once

#include <smlease/common/threading/spin.hpp>
#include <smlease/contexts/any_codelet.hpp>
#include <smlease/contexts/models/model.hpp>
#include <smlease/contexts/worker.hpp>

#include <array>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace smlease::detail {

/// How long tasks take, by codelet, model of processor, size of the data and number of SMs. Thread-safe.
class Timings {
 public:
  struct Case {
    const CodeletState& codelet;
    MemoryId memory;  ///< The worker's.
    std::size_t bytes;
  };

  /// A codelet's saved models are read from `folder` when it is first met. Empty means that none are kept.
  Timings(const Machine& machine, std::string folder);
  Timings(const Timings&) = delete;
  Timings& operator=(const Timings&) = delete;

  /// Saves what has been learned.
  ~Timings();

  /// Those of the next memories.
  void add_processors(const std::vector<DeviceInfo>& devices);

  /// Sizes within a sixteenth of each other are one case, which bounds the table.
  [[nodiscard]] static std::size_t size_class(std::size_t bytes);

  void observe(const Case& what, int sms, double seconds);

  /// The median of recent samples, or for a number of SMs without any, the value of the curve.
  [[nodiscard]] std::optional<double> expect(const Case& what, int sms) const;

  /// Null if nothing is known, or the codelet has not been met yet.
  [[nodiscard]] std::shared_ptr<const ScalingCurve> curve(std::size_t name_hash, MemoryId memory,
                                                          std::size_t bytes) const;

 private:
  struct Samples {
    std::array<double, 7> recent{};
    std::uint64_t count = 0;
    double typical = 0;  // Zero until it is known.
    double fitted = 0;   // What `typical` was when the curve was made.
  };
  struct Series {
    std::map<int, Samples> by_sms;
    std::shared_ptr<const ScalingCurve> curve;
    unsigned strays = 0;  // Samples that have disagreed with the curve.

    const std::shared_ptr<const ScalingCurve>& fit();
  };
  struct History {
    std::string codelet;
    std::map<std::pair<std::size_t, std::size_t>, Series> series;  // By position in `processors_` and size class.
  };
  struct alignas(kCacheLine) Shard {
    std::mutex mutex;
    std::unordered_map<std::size_t, History> histories;
  };
  using Processor = std::pair<DeviceKind, std::string>;

  [[nodiscard]] Shard& shard_of(std::size_t name_hash) const { return shards_[name_hash % shards_.size()]; }
  [[nodiscard]] std::size_t position_of(const Processor& processor) const;
  [[nodiscard]] Series& series_of(History& history, MemoryId memory, std::size_t bytes) const;
  [[nodiscard]] History& history_of(Shard& shard, const CodeletState& codelet) const;
  void load(History& history, std::size_t first_processor) const;
  void save(const History& history) const;

  const std::string folder_;
  std::vector<Processor> processors_;  // By memory. It changes only under the locks of all shards.
  std::vector<std::size_t> twins_;     // By memory, the first processor of the same model: they learn together.
  mutable std::array<Shard, 16> shards_;
};

}  // namespace smlease::detail
