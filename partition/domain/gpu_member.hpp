#pragma once

#include <smlease/common/threading/spin.hpp>
#include <smlease/partition/domain/domain.hpp>
#include <smlease/partition/domain/gpu_shares.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// The lease client of a process in a domain, for one CUDA context: it says when it is busy, and reads what it may use.
/// Whoever becomes busy or idle sets everyone's gates, so a reclaim waits for no other process. Thread-safe.
class GpuMember {
 public:
  /// How often `renew` must be called. After three times as long, the member counts as idle and unresponsive.
  static constexpr std::chrono::milliseconds kRenewal{20};

  struct View {
    std::uint64_t generation = 0;
    GpuShares::Terms terms{};
  };

  /// `tenant` must stay in the domain for as long as this lives.
  GpuMember(const std::string& domain, TenantId tenant, GpuShares::Gpu gpu, bool under_mps);
  GpuMember(const GpuMember&) = delete;
  GpuMember& operator=(const GpuMember&) = delete;
  ~GpuMember();

  /// Whether the ledger has changed since that view of it. Costs one load.
  [[nodiscard]] bool has_changed_since(std::uint64_t generation) const { return domain_.generation() != generation; }

  [[nodiscard]] View view();

  /// The SMs that it may borrow just now.
  [[nodiscard]] SmSet loan();

  /// `is_busy` is asked under the member's lock, so that the last answer is the one that stays.
  void update_busy(const std::function<bool()>& is_busy);

  /// Extends the member's deadlines, and opens the gates that those who have missed theirs left closed.
  void renew();

  /// Says that all work that was placed by an older view has ended.
  void follow(std::uint64_t generation) { slot().follows = generation; }

  /// Zero while it is open. Each time that it closes, it gets another value.
  [[nodiscard]] std::atomic<std::uint32_t>& gate() const { return slot().gate; }

  [[nodiscard]] TenantCounters& counters() const { return domain_.memory().tenants[tenant_.slot].counters; }

  /// Those who hold SMs of this GPU, for a message.
  [[nodiscard]] std::string holders() const;

 private:
  struct Peer {
    MemberSlot* slot;
    std::size_t tenant;  // In the shares.
  };

  struct Snapshot {
    std::uint64_t generation;
    GpuShares shares;
    std::size_t self;
    std::vector<Peer> members;  // On this GPU, this one included.
  };

  [[nodiscard]] MemberSlot& slot() const { return domain_.memory().members[lock_.slot]; }
  [[nodiscard]] std::unique_ptr<Snapshot> read_ledger() const;
  void catch_up();
  void read_activity();
  void set_gates();

  const Domain domain_;
  const TenantId tenant_;
  const GpuShares::Gpu gpu_;
  const SlotLock lock_;

  std::mutex mutex_;
  std::unique_ptr<Snapshot> snapshot_;
  bool busy_ = false;
};

/// Whether a deadline in a `MemberSlot` is still to come.
[[nodiscard]] bool is_current(const std::atomic<std::int64_t>& deadline);

}  // namespace smlease::detail

#pragma GCC visibility pop
