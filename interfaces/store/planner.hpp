#pragma once

#include <smlease/interfaces/data.hpp>

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace smlease::detail {

/// Queues the steps that an access needs before it: switches between a whole and its splits, and the ends of runs of
/// commuting and reducing tasks. It tells each handle which accesses need none, and those never come here. Thread-safe.
class Planner {
 public:
  explicit Planner(Store& store) : store_(store) {}

  /// Throws `UsageError` unless one task can make all these accesses.
  static void check(std::span<const Access> accesses);

  /// Queues the steps for `merged`, which has one access for each handle of a task's `accesses`, and then has `link`
  /// put the task behind them. In a reproducible reduction it gives the task a partial result of its own.
  void arrange(std::span<Access> accesses, std::span<const Access> merged, const std::function<void()>& link);

  /// Gives the whole its contents back, and deletes the split after its tasks.
  void retire(std::unique_ptr<HandleSplit> split);

 private:
  void plan(const Access& access);
  void make_readable(Data& data);
  void make_writable(Data& data, bool keep_contents);
  void begin_phase(Data& data, Mode mode);
  void end_phase(Data& data);

  void open(HandleSplit& split);
  void make_exclusive(HandleSplit& split);
  void gather(HandleSplit& split);
  void close(HandleSplit& split);
  void close_all(Data& data, const HandleSplit* except);
  [[nodiscard]] Mode mode_for_switch() const;

  void queue(const std::vector<Access>& accesses, std::function<bool()> step);

  Store& store_;
  std::mutex mutex_;
};

}  // namespace smlease::detail
