#include <smlease/contexts/hypervisors/supervisor.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/threading/start_thread.hpp>
#include <smlease/contexts/hypervisors/lay_out.hpp>
#include <smlease/contexts/hypervisors/splits.hpp>
#include <smlease/contexts/leasing/pools.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>
#include <numeric>
#include <utility>

namespace smlease {
namespace detail {
namespace {

using namespace std::chrono_literals;

// The time of a task on no units at all: longer than any other, but fit for arithmetic.
constexpr double kForever = 1e9;

// A GPU's share that is busier than this could use more SMs.
constexpr double kSaturated = 0.8;

int gpu_of(std::size_t pool) { return static_cast<int>(pool - kFirstGpuPool); }

void require(bool condition, const std::string& context, const char* complaint) {
  if (!condition) throw UsageError(fmt::format("cannot supervise context '{}': {}", context, complaint));
}

// Tasks from before the supervision are not in the mix, and are taken to be like those that are.
std::uint64_t unfinished_for(DeviceKind kind, const TaskFlow& flow, const Meter::Reading& reading) {
  const std::uint64_t finished = flow.finished();
  const std::uint64_t unfinished = flow.submitted() - finished;
  double all = 0;
  double fitting = 0;
  for (const auto& [sort, weight] : reading.mix) {
    all += weight;
    fitting += (sort.kinds & bit(kind)) != 0 ? weight : 0;
  }
  return all == 0 ? unfinished : static_cast<std::uint64_t>(std::ceil(static_cast<double>(unfinished) * fitting / all));
}

void check(const Split& split, const Situation& situation) {
  const auto within = [](int units, const Observation& seen) { return units >= seen.min && units <= seen.max; };
  if (std::ranges::equal(split, situation.contexts, within) &&
      std::reduce(split.begin(), split.end()) <= situation.total) {
    return;
  }
  throw UsageError(fmt::format("a hypervisor chose [{}] of {} units for {} contexts, which breaks their limits",
                               fmt::join(split, ", "), situation.total, situation.contexts.size()));
}

}  // namespace

Supervisor::Supervisor(std::shared_ptr<Engine> engine, const SupervisionOptions& options,
                       const std::vector<std::shared_ptr<ContextState>>& states)
    : engine_(std::move(engine)), factory_(options.hypervisor.factory) {
  if (!(options.period >= 50us && options.period <= 1h)) throw UsageError("a period lies between 50 us and an hour");
  if (states.empty() || !factory_) throw UsageError("supervision needs a hypervisor and at least one context");
  for (std::size_t i = 0; i < states.size(); ++i) {
    Member& member = members_.emplace_back();
    member.state = states[i];
    member.finished = states[i]->flow->finished();
    member.report = options.contexts[i].requests;
  }
  add_pool(kCorePool, options);
  for (std::size_t gpu = 0; gpu < engine_->machine().gpus.size(); ++gpu) add_pool(kFirstGpuPool + gpu, options);

  for (std::size_t i = 0; i < states.size(); ++i) {
    Monitor& monitor = states[i]->flow->monitor();
    const bool free = monitor.set_metered(true);
    if (!free) release_meters(i);
    require(free, states[i]->options.name, "it has a hypervisor already");
    static_cast<void>(monitor.meter().read());
  }
  for (const SupervisedPool& pool : pools_) {
    for (const Participant& participant : pool.participants)
      engine_->promise(*participant.member->state, kind_of(pool.index));
  }
  try {
    const auto period = std::chrono::duration_cast<Clock::duration>(options.period);
    thread_ = start_thread("for a hypervisor", [this, period] { serve(period); });
  } catch (const ResourceError&) {
    release_meters(members_.size());
    throw;
  }
}

Supervisor::~Supervisor() {
  if (const auto failure = stop()) fmt::print(stderr, "smlease: a hypervisor had failed: {}\n", describe(failure));
}

std::exception_ptr Supervisor::stop() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  stopped_.notify_all();
  std::call_once(joined_, [this] { thread_.join(); });
  lock.lock();
  return std::exchange(failure_, nullptr);
}

void Supervisor::release_meters(std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) members_[i].state->flow->monitor().set_metered(false);
}

void Supervisor::add_pool(std::size_t index, const SupervisionOptions& options) {
  const bool cores = index == kCorePool;
  const int least = cores ? 1 : engine_->machine().gpus[gpu_of(index)].groups.front().size();
  SupervisedPool pool;
  pool.index = index;
  int minima = 0;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    const Supervised& terms = options.contexts[i];
    const ContextState& state = *members_[i].state;
    const std::string& name = state.options.name;
    const auto holding = engine_->holding(state, index);
    require(holding.has_value(), name, "it is closed, or belongs to another runtime");
    const Units& held = holding->owned;
    static constexpr Limits kNone;
    const Limits& limits = cores ? terms.cpus : gpu_of(index) == state.options.gpu ? terms.sms : kNone;
    if (held.empty() && !limits.min && !limits.max) continue;

    const int max = limits.max.value_or(std::numeric_limits<int>::max());
    const int min = limits.min.value_or(std::min({least, held.size(), max}));
    require(min >= 0 && min <= max, name, "a minimum must lie between zero and the maximum");
    require(terms.weight > 0 && std::isfinite(terms.weight), name, "a weight must be positive");
    require(terms.latency_target.value_or(1s) > 0s, name, "a latency target must be positive");
    require((held & pool.units).empty(), name, "its lease overlaps that of another under the same hypervisor");
    Observation seen{.name = name, .min = min, .max = max, .weight = terms.weight};
    if (terms.latency_target) seen.latency_target = terms.latency_target->count();
    pool.participants.push_back({&members_[i], std::move(seen), held.empty() ? max : held.front()});
    pool.units = pool.units | held;
    minima += std::min(min, 1 << 20);
  }
  if (minima > pool.units.size()) {
    throw UsageError(fmt::format("the minima add up to {} {}, but the supervised contexts hold {}", minima,
                                 cores ? "cores" : "SMs", pool.units.size()));
  }
  if (!pool.units.empty()) pools_.push_back(std::move(pool));
}

void Supervisor::serve(Clock::duration period) {
  HelperAffinity::Follower affinity(engine_->helper_affinity());
  std::unique_lock lock(mutex_);
  try {
    for (auto last = Clock::now(); !stopped_.wait_until(lock, last + period, [this] { return stopping_; });) {
      affinity.follow();
      const auto now = Clock::now();
      const double seconds = to_seconds(now - std::exchange(last, now));
      for (Member& member : members_) {
        const std::uint64_t finished = member.state->flow->finished();
        member.throughput = static_cast<double>(finished - std::exchange(member.finished, finished)) / seconds;
        member.reading = member.state->flow->monitor().meter().read();
      }
      lock.unlock();
      for (Member& member : members_) {
        if (member.report) member.requests = passively(member.report);
      }
      for (SupervisedPool& pool : pools_) revise(pool, seconds);
      lock.lock();
    }
  } catch (...) {
    if (!lock) lock.lock();
    failure_ = std::current_exception();
  }
  release_meters(members_.size());
}

void Supervisor::revise(SupervisedPool& pool, double period) {
  const bool cores = pool.index == kCorePool;
  const DeviceKind kind = kind_of(pool.index);
  std::vector<Units> held;
  Units ours;
  Units reach;
  for (auto participant = pool.participants.begin(); participant != pool.participants.end();) {
    if (const auto holding = engine_->holding(*participant->member->state, pool.index)) {
      ours = ours | held.emplace_back(holding->owned);
      reach = reach | holding->free;
      ++participant;
    } else {
      participant = pool.participants.erase(participant);
      pool.hypervisor.reset();
    }
  }
  if (pool.participants.empty()) return;
  // The application may have moved or resized a member, or given to others what was left over.
  const Units left_over = (pool.units & reach) - ours;
  const Units units = ours | left_over.lowest(std::clamp(pool.units.size() - ours.size(), 0, left_over.size()));

  Situation situation{.resource = cores ? Resource::cpus : Resource::sms, .period = period, .total = units.size()};
  Units group_starts;
  int minima = 0;
  for (std::size_t i = 0; i < held.size(); ++i) {
    const Member& member = *pool.participants[i].member;
    Observation& seen = situation.contexts.emplace_back(pool.participants[i].terms);
    seen.held = held[i].size();
    seen.max = std::min(seen.max, situation.total);
    seen.unfinished = unfinished_for(kind, *member.state->flow, member.reading);
    seen.waiting = seen.held == 0 && member.state->flow->scheduler().holds_task_for(kind);
    seen.throughput = member.throughput;
    seen.latencies = member.report ? member.requests.latencies : member.reading.latencies;
    seen.queued = member.requests.queued;
    seen.unfinished += seen.unfinished * seen.queued / std::max<std::uint64_t>(member.requests.submitted, 1);
    minima += seen.min;
    if (cores) {
      observe_cores(member, situation, seen);
      continue;
    }
    observe_sms(member, gpu_of(pool.index), situation, seen);
    const auto is_elastic = [](const auto& use) { return use.second.kind == LaunchKind::elastic; };
    if (std::ranges::all_of(member.reading.devices, is_elastic)) continue;
    const auto& groups = engine_->machine().gpus[gpu_of(pool.index)].groups;
    for (const SmSet& group : groups) group_starts.insert(group.front());
    situation.step = groups.front().size();
  }
  if (minima > situation.total || situation.total == 0) return;

  if (!pool.hypervisor) pool.hypervisor = passively(factory_);
  if (!pool.hypervisor) throw UsageError("a hypervisor's factory returned null");
  const auto outside = [](const Observation& seen) { return seen.held < seen.min || seen.held > seen.max; };
  const Split split = std::ranges::any_of(situation.contexts, outside)
                          ? cheapest_split(situation, [](std::size_t, int) { return 0.0; })
                          : passively([&] { return pool.hypervisor->decide(situation); });
  check(split, situation);
  if (split == held_split(situation)) return;

  // Leases keep their order along the pool, so that as few units as possible change hands.
  std::vector<std::size_t> order(held.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return pool.participants[i].place; });
  std::vector<LeaseSize> sizes;
  sizes.reserve(order.size());
  for (const std::size_t i : order) sizes.push_back({split[i], situation.contexts[i].min, situation.contexts[i].max});
  const Cuts cuts = group_starts.empty() ? Cuts::anywhere : Cuts::between_groups;
  const std::vector<Units> in_order = lay_out(units, sizes, group_starts, cuts).value();
  std::vector<Units> leases(held.size());
  for (std::size_t i = 0; i < order.size(); ++i) leases[order[i]] = in_order[i];
  if (leases != held) apply(pool, leases);
}

void Supervisor::observe_cores(const Member& member, const Situation& situation, Observation& seen) {
  const double used = member.reading.core_seconds / situation.period;
  seen.busy = std::min(1.0, used / std::max(seen.held, 1));
  seen.waiting |= member.reading.whole_lease || member.state->flow->scheduler().has_work_for_cores();
  if (member.reading.core_seconds_a_task == 0) return;
  // With nothing waiting, it has no more tasks side by side than it runs now.
  const double width = seen.waiting ? situation.total : std::max(1.0, std::ceil(used - 0.05));
  seen.seconds.assign(situation.total + 1, kForever);
  for (int n = 1; n <= situation.total; ++n)
    seen.seconds[n] = member.reading.core_seconds_a_task / std::min<double>(n, width);
  seen.scaling_known = true;
}

void Supervisor::observe_sms(const Member& member, int gpu, const Situation& situation, Observation& seen) const {
  const MemoryId memory = engine_->memory_of(DeviceKind::cuda, gpu);
  const auto use = member.reading.devices.find(memory);
  const double measured = use == member.reading.devices.end() ? 0 : use->second.seconds / situation.period;
  const bool working = engine_->is_working(*member.state, memory);
  seen.busy = working && measured == 0 ? 1 : std::min(1.0, measured);
  seen.waiting |= member.state->flow->scheduler().wants(DeviceKind::cuda) || (working && seen.busy > kSaturated);

  std::vector<double> seconds(situation.total + 1);
  double known = 0;
  bool scaling_known = true;
  for (const auto& [sort, weight] : member.reading.mix) {
    if ((sort.kinds & bit(DeviceKind::cuda)) == 0) continue;
    const auto curve = engine_->timings().curve(sort.name_hash, memory, sort.size_class);
    if (!curve) continue;
    known += weight;
    scaling_known &= curve->measurements().size() > 1;
    for (int n = 1; n <= situation.total; ++n) seconds[n] += weight * curve->seconds(n);
  }
  if (known == 0) return;
  for (double& time : seconds) time /= known;
  seconds[0] = kForever;
  seen.seconds = std::move(seconds);
  seen.scaling_known = scaling_known;
}

void Supervisor::apply(const SupervisedPool& pool, const std::vector<Units>& leases) try {
  std::vector<LeaseRequest> amounts(leases.size());
  std::vector<ContextRequest> requests;
  for (std::size_t i = 0; i < leases.size(); ++i) {
    if (pool.index == kCorePool) {
      amounts[i].cpus = to_cpus(leases[i], engine_->machine());
    } else {
      amounts[i].gpus = {{gpu_of(pool.index), SmSet(leases[i])}};
    }
    requests.push_back({pool.participants[i].member->state.get(), &amounts[i]});
  }
  static_cast<void>(engine_->resize(requests));
  ++changes_;
} catch (const ResourceError&) {
  // The application was quicker, or nested contexts hold the units. Nothing has changed.
} catch (const UsageError&) {
  // A member has just closed, which the next period sees.
}

}  // namespace detail

void Supervision::stop() const {
  detail::require_may_call();
  if (const auto failure = supervisor_ ? supervisor_->stop() : nullptr) std::rethrow_exception(failure);
}

std::uint64_t Supervision::changes() const { return supervisor_ ? supervisor_->changes() : 0; }

}  // namespace smlease
