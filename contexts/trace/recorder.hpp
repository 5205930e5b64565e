#pragma once

#include <smlease/contexts/any_codelet.hpp>
#include <smlease/contexts/lease.hpp>
#include <smlease/contexts/trace/trace.hpp>

#include <array>
#include <atomic>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <unordered_map>

namespace smlease::detail {

/// Collects a runtime's trace in memory. Thread-safe; threads seldom meet in it.
class Recorder {
 public:
  /// Throws `UsageError` if the files cannot be made in `folder`.
  explicit Recorder(std::string folder);

  /// A copy of a context's name that lasts as long as the recorder.
  [[nodiscard]] const std::string& keep(const std::string& name);

  void submitted(const NodeRef& task, const CodeletState& codelet, const std::string& context,
                 std::span<const NodeRef> predecessors);
  void ran(const Trace::Run& run);
  void copied(const Trace::Transfer& transfer);
  void leased(const std::string& context, const CpuSet& cpus);

  /// Writes all that has been recorded so far. Throws `Error` if that fails, and leaves earlier files as they were.
  void write(const Machine& machine, std::vector<LeaseEvent> sm_leases);

 private:
  struct alignas(kCacheLine) Shard {
    std::mutex mutex;
    Trace trace;
    std::unordered_map<std::size_t, std::string> codelets;  // Names by hash, since tasks outlive their codelets here.
  };

  template <class Add>
  void record(Add add);

  const std::string folder_;
  const Clock::time_point start_ = Clock::now();
  std::mutex mutex_;
  std::set<std::string> contexts_;
  std::atomic<bool> full_ = false;
  alignas(kCacheLine) std::atomic<std::uint64_t> tasks_ = 0;
  std::array<Shard, 16> shards_;
};

}  // namespace smlease::detail
