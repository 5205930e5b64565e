#pragma once

#include <smlease/common/threading/spin.hpp>
#include <smlease/contexts/workers/loan_follower.hpp>
#include <smlease/drivers/device.hpp>
#include <smlease/partition/arbitration/lease_client.hpp>

#include <atomic>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

namespace smlease::detail {

/// A stretch of time in which one of the application's threads queues work on a context's SMs by itself.
struct StreamBlock {
  Queue* queue = nullptr;
  int gpu = 0;
  SmHold hold{};
  SmSet sms{};                 ///< Those that it holds, or if there are none, those that it can borrow.
  std::optional<Mark> last{};  ///< Set when the block ends.
};

/// One context's stream blocks on one GPU. They hold their SMs themselves, so the device's worker may sleep through
/// them. It takes over at a block's end, if the work has outlived the block or there are SMs to lend. Thread-safe.
class StreamBlocks {
 public:
  struct Options {
    bool lends = false;
    bool urgent = false;
    bool gates = false;  ///< Its blocks borrow too.
  };

  /// The first two must last until `shut` has returned.
  StreamBlocks(Device& device, LeaseClient& client, Options options)
      : device_(device), client_(client), options_(options) {}

  /// Empty while another context is still leaving the SMs that the block needs.
  [[nodiscard]] std::optional<StreamBlock> begin();
  void end(StreamBlock& block) noexcept;
  void with_queue(const StreamBlock& block, const std::function<void(Queue&)>& action);

  /// Whether the block's work so far has finished.
  [[nodiscard]] bool finished(const StreamBlock& block);

  /// Whether some block that has ended still holds its SMs.
  [[nodiscard]] bool draining() const { return draining_.load(); }

  /// Gives up the SMs of those whose work has finished, and says whether there were any. A lender's are first offered
  /// to `linger`, which may keep them from being lent at once.
  bool retire(const std::function<void()>& linger = {});

  /// Waits for their work and refuses new blocks. Throws `UsageError` instead if a block has not ended.
  void shut();

 private:
  struct QueueSlot {
    LoanFollower loan;
    std::unique_ptr<Queue> queue;
    std::thread::id user{};
    bool taken = false;
  };

  [[nodiscard]] bool trades() const { return options_.lends || options_.gates; }
  [[nodiscard]] QueueSlot& free_slot();
  bool retire_locked(const std::function<void()>& linger = {});
  [[nodiscard]] bool has_passed(const StreamBlock& block);

  Device& device_;
  LeaseClient& client_;
  const Options options_;
  std::atomic<bool> draining_ = false;

  SpinLock lock_;
  std::list<QueueSlot> slots_;
  std::vector<StreamBlock> ended_;
  std::exception_ptr error_;
  bool shut_ = false;
};

}  // namespace smlease::detail
