#include <smlease/contexts/leasing/engine.hpp>

#include <smlease/common/error.hpp>
#include <smlease/contexts/leasing/pools.hpp>
#include <smlease/contexts/runtime.hpp>
#include <smlease/contexts/stalls/stall_inspector.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace smlease::detail {

std::shared_ptr<Engine> Engine::start(Hardware hardware, const RuntimeOptions& options) {
  if (!(options.patience.count() >= 0)) throw UsageError("patience is a time of 0 or more");
  const auto release = [](Engine* engine) {
    if (engine->store_.origin().is_inherited()) return;
    const std::shared_ptr<DeferredDestroyer> destroyer = engine->destroyer_;
    const auto end = [engine, destroyer] {
      delete engine;
      destroyer->note_end();
    };
    // One of the engine's own threads may be the last to let go of it, and cannot wait for itself.
    ThreadRole::current() == nullptr ? end() : destroyer->start(end);
  };
  std::shared_ptr<Engine> engine(new Engine(std::move(hardware), options), release);
  const StallInspector inspector(
      std::shared_ptr<Store>(engine, &engine->store_), [&owner = *engine] { return owner.wait_graph(); },
      options.patience);
  engine->store_.stalls().set_inspector(inspector);
  engine->arena_->stalls().set_inspector(inspector);
  return engine;
}

Engine::Engine(Hardware hardware, const RuntimeOptions& options)
    : hardware_(std::move(hardware)),
      timings_(machine(), options.models.value_or("")),
      recorder_(options.trace.empty() ? nullptr : std::make_unique<Recorder>(options.trace)),
      store_(hardware_, [affinity = HelperAffinity::Follower(helper_affinity_)]() mutable { affinity.follow(); }),
      ledgers_(make_ledgers(machine())) {
  for (std::size_t pool = kOpenClPool; pool < ledgers_.size(); ++pool) arbiters_.try_emplace(pool, ledgers_[pool]);
  for (const Core& core : machine().cores) {
    cores_.emplace_back(WorkerId{workers_created_++}, core.id,
                        CoreWorker::Site{hardware_.pin, *arena_, occupancy_, cores_, helper_affinity_});
  }
  if (!recorder_) return;
  store_.observe([this](MemoryId from, MemoryId to, const Delivery& delivery) {
    recorder_->copied({from, to, delivery.bytes, delivery.begin, delivery.end});
  });
}

Engine::~Engine() {
  try {
    if (recorder_) write_trace();
  } catch (const std::exception& error) {
    fmt::print(stderr, "smlease: {}\n", error.what());
  }
}

void Engine::write_trace() const {
  if (!recorder_) throw UsageError("there is no trace: the runtime's options name no folder for one");
  recorder_->write(machine(), history());
}

std::shared_ptr<ContextState> Engine::open(ContextOptions options, std::shared_ptr<ContextState> parent) {
  std::unique_lock lock(mutex_);
  const HolderId id{++contexts_opened_};
  if (options.name.empty()) options.name = fmt::format("context {}", contexts_opened_);
  if (parent) require_open(*parent);
  const LeaseRequest lease{options.cpus, options.sms, options.gpus, options.opencl};
  auto flow = std::make_shared<TaskFlow>(options, store_, arena_, cores_.size(), Observers{timings_, recorder_.get()});
  auto context = std::make_shared<ContextState>(id, std::move(options), std::move(parent), std::move(flow),
                                                std::make_unique<HelperAffinity>(hardware_.pin));

  Drafts drafts = draft_all();
  for (auto& [pool, ledger] : drafts) {
    const bool trades = pool != kOpenClPool;
    ledger.open(id, {.parent = context->parent ? std::optional(context->parent->id) : std::nullopt,
                     .shares = context->options.shares,
                     .lends = trades && context->options.lends,
                     .borrows = trades && context->options.borrows,
                     .borrow_priority = context->options.borrow_priority});
  }
  const std::array request{Request{context.get(), &lease}};
  assign(drafts, request);
  contexts_.emplace(id, context);
  try {
    commit(drafts, request);
    context->is_new = false;
  } catch (...) {
    lock.unlock();
    dismiss(*context);
    throw;
  }
  return context;
}

Change Engine::resize(std::span<const Request> requests) {
  const std::scoped_lock lock(mutex_);
  for (const Request& request : requests) require_open(*request.context);
  Drafts drafts;
  assign(drafts, requests);
  try {
    return commit(drafts, requests);
  } catch (...) {
    commit(drafts);  // A device has refused a new worker, so all goes back to what it was.
    throw;
  }
}

void Engine::set_heir(ContextState& context, const ContextState& heir) {
  const std::scoped_lock lock(mutex_);
  require_open(context);
  require_open(heir);
  if (&heir == &context) throw UsageError(fmt::format("context '{}' cannot be its own heir", context.options.name));
  context.heir = heir.id;
}

// Any of the work may make more where it has been waited for already, so this goes round until nothing has finished.
bool Engine::drain(Clock::time_point deadline) {
  for (std::vector<std::uint64_t> before;;) {
    if (!store_.await_pending_work(deadline)) return false;
    std::vector finished{store_.pending_work().finished()};
    for (const auto& context : contexts()) {
      if (!context->flow->drain(deadline)) return false;
      finished.push_back(context->flow->finished());
    }
    if (!DeferredDestroyer::is_caller() && !destroyer_->jobs().drain(deadline)) return false;
    finished.push_back(destroyer_->jobs().finished());
    if (finished == before) return true;
    before = std::move(finished);
  }
}

// The hooks run outside any lock, since they may throw, or close contexts themselves.
void Engine::close(ContextState& context, Closer closer) {
  if (own_core() != nullptr) require_outside(context);
  close_nested(context, closer);
  context.flow->close(closer);
  if (const auto blocks = find_stream_blocks(context)) blocks->shut();
  if (const std::scoped_lock lock(mutex_); !context.dismissed) context.dismissed = true;
  close_nested(context, closer);  // Its tasks, or other threads, may have made more.
  bool first = false;
  std::call_once(context.closed, [&] {
    dismiss(context);
    first = true;
  });
  if (first && context.options.on_close) context.options.on_close();
}

void Engine::close_nested(const ContextState& context, Closer closer) {
  for (const auto& other : contexts()) {
    if (other->parent.get() == &context) close(*other, closer);
  }
}

void Engine::require_outside(const ContextState& context) const {
  for (const auto& inner : contexts()) {
    if (inner->flow.get() != own_core()->running) continue;
    for (const ContextState* up = inner.get(); up != nullptr; up = up->parent.get()) {
      if (up == &context) throw UsageError(fmt::format("a task inside context '{}' cannot close it", up->options.name));
    }
  }
}

void Engine::dismiss(ContextState& context) {
  std::unique_lock lock(mutex_);
  context.dismissed = true;
  auto workers = std::exchange(context.device_workers, {});
  lock.unlock();  // They may be running tasks of the contexts around this one, which may call the engine.
  workers.clear();
  lock.lock();

  Drafts drafts = draft_all();
  for (auto& [pool, ledger] : drafts) ledger.close(context.id, context.heir);
  contexts_.erase(context.id);
  for (auto& [id, other] : contexts_) {
    if (other->heir == context.id) other->heir = context.heir == id ? std::nullopt : context.heir;
  }
  if (recorder_ && !context.cores.empty()) recorder_->leased(context.options.name, {});
  stale_cores_ = context.cores | context.borrowed_cores;
  commit(drafts);
}

bool Engine::is_open(const ContextState& context) const {
  const auto found = contexts_.find(context.id);
  return found != contexts_.end() && found->second.get() == &context && !context.dismissed;
}

void Engine::require_open(const ContextState& context) const {
  if (is_open(context)) return;
  const char* const fault = &context.flow->arena() == arena_.get() ? "is closed" : "belongs to another runtime";
  throw UsageError(fmt::format("context '{}' {}", context.options.name, fault));
}

Engine::Drafts Engine::draft_all() const {
  Drafts drafts;
  for (std::size_t pool = 0; pool < ledgers_.size(); ++pool) drafts.emplace(pool, ledgers_[pool]);
  return drafts;
}

void Engine::assign(Drafts& drafts, std::span<const Request> requests) const {
  try {
    std::map<std::size_t, std::vector<Ledger::Ask>> asks;
    for (const auto& [context, lease] : requests) {
      for (auto& [pool, amount] : by_pool(*lease, context->options.gpu, machine())) {
        auto& list = asks[pool];
        if (std::ranges::count(list, context->id, &Ledger::Ask::holder) > 0) {
          throw UsageError(fmt::format("context '{}' is given two amounts of one resource", context->options.name));
        }
        list.push_back({context->id, std::move(amount)});
      }
    }
    for (const auto& [pool, list] : asks) drafts.try_emplace(pool, ledgers_[pool]).first->second.assign(list);
  } catch (const ResourceError& error) {
    if (requests.size() > 1) throw;
    throw ResourceError(fmt::format("context '{}': {}", requests.front().context->options.name, error.what()));
  }
}

}  // namespace smlease::detail
