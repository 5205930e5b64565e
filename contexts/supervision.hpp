#pragma once

#include <smlease/contexts/context.hpp>
#include <smlease/contexts/hypervisors/hypervisor.hpp>

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace smlease {

namespace detail {
class Supervisor;
}

/// By default a context keeps one core and one group of SMs, or what it starts with if that is less, and may get all.
struct Limits {
  std::optional<int> min{};
  std::optional<int> max{};
};

/// A context under a hypervisor. It takes part in each resource that it starts with some of, or has a limit for.
struct Supervised {
  Context context{};
  Limits cpus{};
  Limits sms{};                                                   ///< On the context's own GPU.
  double weight = 1;                                              ///< How much its throughput counts.
  std::optional<std::chrono::duration<double>> latency_target{};  ///< For the p99 of its tasks.
};

struct SupervisionOptions {
  HypervisorChoice hypervisor = "idle";
  std::vector<Supervised> contexts{};  ///< What they hold at the start, which must not overlap, is what is divided.
  std::chrono::duration<double> period = std::chrono::milliseconds(2);
};

/// A hypervisor at work, on a thread of its own, until this goes. It does not keep its contexts open.
class Supervision {
 public:
  Supervision() = default;

  /// Leaves the leases as they are. Throws what the hypervisor threw, or a `UsageError` if it broke the limits; either
  /// had ended its work.
  void stop() const;

  /// How often leases have been changed.
  [[nodiscard]] std::uint64_t changes() const;

 private:
  friend class Runtime;
  explicit Supervision(std::shared_ptr<detail::Supervisor> supervisor) : supervisor_(std::move(supervisor)) {}

  std::shared_ptr<detail::Supervisor> supervisor_;
};

}  // namespace smlease
