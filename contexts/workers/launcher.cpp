#include <smlease/contexts/workers/launcher.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <optional>
#include <utility>

namespace smlease::detail {
namespace {

using namespace std::chrono_literals;

// Timing a task costs a twentieth of a launch, so of those this brief, in seconds, only some are timed.
constexpr double kBrief = 20e-6;
constexpr unsigned kSamplePeriod = 7;

[[noreturn]] void throw_stranded(const std::string& context) {
  throw Error(fmt::format("it was cancelled: context '{}' was left with no SMs to finish it on", context));
}

}  // namespace

Launcher::Launcher(Setup setup)
    : worker_(setup.worker),
      arbiter_(setup.arbiter),
      station_(setup.station),
      flow_(setup.flow),
      nested_(setup.nested),
      attend_(std::move(setup.attend)),
      admission_(station_.lease, worker_.memory, setup.timings, pipelines_) {
  for (std::size_t i = 0; i < Admission::kPipelines; ++i) {
    const bool urgent = setup.urgent || i + 1 == Admission::kPipelines;
    pipelines_.emplace_back(setup.device, QueueOptions{station_.lease, urgent, [this] { while_waiting(); }},
                            [this, i](Flight& flight) { land(flight, pipelines_[i]); });
  }
}

void Launcher::close() {
  pipelines_.clear();
  flush();
}

// Issuing

bool Launcher::claim(const WorkerBinding& binding) {
  if (is_guest(binding)) {
    if (admission_.grant().own.empty()) return false;
    if (!station_.has_guests) station_.has_guests = true;
  }
  const Version version = admission_.grant().version;
  if (version < station_.library_version) station_.library_version = version;
  if (station_.version == version) return true;
  publish_library_work();
  return false;
}

void Launcher::issue(const WorkerBinding& binding, TaskRecord& task, const Admission::Ticket& ticket) {
  Flight flight{.task = &task, .expected = ticket.expected, .version = admission_.grant().version};
  Queue* queue = nullptr;
  issuing_ = &ticket;
  if (!station_.launched) station_.launched = true;
  task.prefetch_successors();
  try {
    arbiter_.insist(station_);
    begin_writing(task, worker_.memory);
    queue = &ticket.pipeline->queue();
    queue->begin_task(*ticket.library_sms);
    run_body(binding, task, *queue, *ticket.library_sms);
  } catch (...) {
    flight.outcome = TaskFlow::fail(task);
  }
  issuing_ = nullptr;
  if (std::exchange(holding_, false)) arbiter_.hold(station_, {});

  flight.library = station_.lease == nullptr || (queue != nullptr && queue->used_library());
  flight.sms = (flight.library ? *ticket.library_sms : admission_.sms()).size();
  flight.issued = Clock::now();
  if (!flight.outcome) admission_.learn(*task.codelet, flight.library);
  ticket.pipeline->add(std::move(flight));
  publish_library_work();
}

void Launcher::run_body(const WorkerBinding& binding, TaskRecord& task, Queue& queue, const SmSet& library_sms) const {
  std::optional<Monitor::Scope> scope;
  if (Monitor& monitor = binding.flow->monitor(); monitor.active())
    scope.emplace(monitor, task, binding.worker, 0, false);
  const DeviceTask base({binding.worker, task.accesses(), task.values()}, queue);
  if (worker_.kind == DeviceKind::cuda) {
    CudaTask view(base, admission_.sms(), library_sms);
    task.codelet->bodies.cuda(view);
  } else {
    OpenClTask view(base);
    task.codelet->bodies.opencl(view);
  }
}

// A body that mixes both kinds of kernel is waiting for a marked one. It has been promised its library SMs until it
// returns, so that kernel may use them too: parking it would keep the resize from ever taking effect.
void Launcher::while_waiting() {
  attend_();
  if (issuing_ == nullptr) return;
  arbiter_.insist(station_);
  const SmSet& library_sms = *issuing_->library_sms;
  if (library_sms.empty()) {
    publish_library_work();
    if (flow_.closing() && arbiter_.grant(station_).reach.empty() && !station_.departing)
      throw_stranded(station_.context);
  } else if (!holding_ && station_.version != admission_.grant().version) {
    holding_ = true;
    arbiter_.hold(station_, library_sms);
  }
  for (Pipeline& pipeline : pipelines_) {
    if (&pipeline != issuing_->pipeline) pipeline.seal();
  }
  static_cast<void>(retire(issuing_->pipeline));
  if (station_.departing) arbiter_.poll();
}

void Launcher::seal() {
  for (Pipeline& pipeline : pipelines_) pipeline.seal();
}

// Finishing

void Launcher::reject(TaskRecord& task) {
  TaskFlow& flow = TaskFlow::of(task);
  flow.finish(task, TaskFlow::fail(task), spent_);
  flow.announce();
}

bool Launcher::poll() {
  const bool any = retire();
  if (station_.unenforced && in_flight()) insist_on_grant();
  if (station_.launched && !in_flight()) station_.launched = false;
  if (station_.departing) {
    station_.has_guests = has_guests();
    arbiter_.poll();
  }
  return any;
}

bool Launcher::retire(const Pipeline* except) {
  bool any = false;
  for (Pipeline& pipeline : pipelines_) any |= &pipeline != except && pipeline.retire();
  return any;
}

void Launcher::land(Flight& flight, const Pipeline& pipeline) {
  TaskRecord& task = *flight.task;
  TaskFlow& flow = TaskFlow::of(task);
  if (flight.expected > kBrief || flow.monitor().active() || ++brief_landings_ % kSamplePeriod == 0) {
    report(flight, pipeline);
  }
  if (flight.library && issuing_ == nullptr && flight.version != pipeline.library_version()) publish_library_work();
  flow.finish(task, std::move(flight.outcome), spent_);
  if (pipeline.empty() || nested_) flow.announce();
}

void Launcher::report(const Flight& flight, const Pipeline& pipeline) const {
  int company = 1;
  for (const Pipeline& other : pipelines_) company += &other != &pipeline && !other.empty() ? 1 : 0;
  Monitor::DeviceRun landing{.worker = worker_,
                             .begin = flight.began,
                             .end = flight.ended,
                             .company = company,
                             .library = flight.library,
                             .failed = flight.outcome != nullptr,
                             .steady = flight.version == station_.version};
  landing.worker.sms = station_.lease != nullptr ? flight.sms : 0;
  TaskFlow::of(*flight.task).monitor().ran_on_device(*flight.task, landing);
}

// Keeping to the grant

void Launcher::publish_library_work() {
  Version oldest = Station::kNoLibraryWork;
  for (const Pipeline& pipeline : pipelines_) oldest = std::min(oldest, pipeline.library_version());
  if (oldest != station_.library_version) station_.library_version = oldest;
}

// Otherwise marked kernels could stay parked for ever, or run on SMs that have been given up.
void Launcher::insist_on_grant() try { arbiter_.insist(station_); } catch (const DeviceError&) {
  for (Pipeline& pipeline : pipelines_) {
    if (pipeline.has_marked_work()) pipeline.abandon();
  }
}

void Launcher::give_up_if_stranded() {
  if (!admission_.grant().reach.empty() || station_.departing) return;
  const auto hopeless = [this](const Node* task) { return flow_.gives_up_on(*task); };
  for (Pipeline& pipeline : pipelines_) {
    if (!pipeline.has_marked_work() || std::ranges::none_of(pipeline.tasks(), hopeless)) continue;
    pipeline.seal();
    // What has run already may take the host a moment to see.
    if (poll_until(Clock::now() + 10ms, [&] { return pipeline.retire(), !pipeline.has_marked_work(); })) continue;
    try {
      throw_stranded(station_.context);
    } catch (const Error&) {
      pipeline.abandon();
    }
  }
}

bool Launcher::has_guests() const {
  const auto is_foreign = [this](const Node* task) { return &task->sink() != &flow_; };
  return std::ranges::any_of(pipelines_, [&](const Pipeline& p) { return std::ranges::any_of(p.tasks(), is_foreign); });
}

}  // namespace smlease::detail
