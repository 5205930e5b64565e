#include <smlease/contexts/trace/recorder.hpp>

#include <smlease/common/atomic_file.hpp>
#include <smlease/common/error.hpp>
#include <smlease/common/threading/shard.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <utility>

namespace smlease::detail {
namespace {

namespace fs = std::filesystem;

// About 300 MB in memory, and as much as Perfetto's viewer opens.
constexpr std::uint64_t kMostTasks = 2'000'000;

void replace_file(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  AtomicFile file(path);
  write(file.stream());
  file.commit();
}

template <class Events>
void append(Events& to, const Events& from) {
  to.insert(to.end(), from.begin(), from.end());
}

}  // namespace

Recorder::Recorder(std::string folder) : folder_(fs::absolute(std::move(folder))) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (!error && access(folder_.c_str(), W_OK) != 0) error = {errno, std::generic_category()};
  if (error) throw UsageError(fmt::format("cannot write a trace to '{}': {}", folder_, error.message()));
}

const std::string& Recorder::keep(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  return *contexts_.insert(name).first;
}

template <class Add>
void Recorder::record(Add add) {
  if (full_.load(std::memory_order_relaxed)) return;
  Shard& shard = shards_[own_shard() % shards_.size()];
  const std::scoped_lock lock(shard.mutex);
  add(shard);
}

void Recorder::submitted(const NodeRef& task, const CodeletState& codelet, const std::string& context,
                         std::span<const NodeRef> predecessors) {
  const std::uint64_t number = ++tasks_;
  if (number > kMostTasks) full_ = true;
  record([&](Shard& shard) {
    const std::string& name = shard.codelets.try_emplace(codelet.name_hash, codelet.name).first->second;
    shard.trace.tasks.push_back({task, number, &name, &context});
    for (const NodeRef& predecessor : predecessors) shard.trace.edges.push_back({predecessor, number});
  });
}

void Recorder::ran(const Trace::Run& run) {
  record([&](Shard& shard) { shard.trace.runs.push_back(run); });
}

void Recorder::copied(const Trace::Transfer& transfer) {
  record([&](Shard& shard) { shard.trace.transfers.push_back(transfer); });
}

void Recorder::leased(const std::string& context, const CpuSet& cpus) {
  const std::string& name = keep(context);
  record([&](Shard& shard) { shard.trace.core_leases.push_back({Clock::now(), &name, cpus}); });
}

void Recorder::write(const Machine& machine, std::vector<LeaseEvent> sm_leases) {
  Trace all;
  all.start = start_;
  all.truncated = full_;
  all.sm_leases = std::move(sm_leases);
  for (Shard& shard : shards_) {
    const std::scoped_lock lock(shard.mutex);
    append(all.tasks, shard.trace.tasks);
    append(all.edges, shard.trace.edges);
    append(all.runs, shard.trace.runs);
    append(all.transfers, shard.trace.transfers);
    append(all.core_leases, shard.trace.core_leases);
  }
  std::ranges::sort(all.tasks, {}, &Trace::Task::number);
  std::ranges::sort(all.runs, {}, &Trace::Run::begin);
  std::ranges::sort(all.transfers, {}, &Trace::Transfer::begin);
  replace_file(fs::path(folder_) / "trace.json", [&](std::ostream& out) { write_timeline(all, machine, out); });
  replace_file(fs::path(folder_) / "graph.dot", [&](std::ostream& out) { write_graph(all, out); });
}

}  // namespace smlease::detail
