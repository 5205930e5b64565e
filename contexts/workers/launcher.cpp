#include <smlease/contexts/workers/launcher.hpp>

#include <smlease/common/error.hpp>
#include <smlease/partition/cuda_waits.hpp>

#include <fmt/core.h>

#include <optional>
#include <utility>

namespace smlease::detail {
namespace {

using namespace std::chrono_literals;

// Timing a task costs a twentieth of a launch, so of those this brief, in seconds, only some are timed.
constexpr double kBrief = 20e-6;
constexpr unsigned kSamplePeriod = 7;

}  // namespace

Launcher::Launcher(Setup setup)
    : worker_(setup.worker),
      client_(setup.client),
      flow_(setup.flow),
      nested_(setup.nested),
      attend_(std::move(setup.attend)),
      admission_(client_.lease(), worker_.memory, setup.timings, setup.gates) {
  if (setup.gates) loan_.emplace(client_);
  for (std::size_t i = 0; i < Admission::kPipelines; ++i) {
    const bool urgent = setup.urgent || i + 1 == Admission::kPipelines;
    pipelines_.emplace_back(
        setup.device,
        QueueOptions{client_.lease(), urgent, [this] { while_waiting(); }, setup.cores, setup.borrows,
                     [this] { return SmSet(admission_.grant().reach); }, [this] { client_.need_groups(); }},
        admission_.load(i), [this, i](IssuedTask& issued) { finish(issued, pipelines_[i]); });
  }
}

void Launcher::close() {
  pipelines_.clear();
  flush();
}

// Issuing

void Launcher::issue(const WorkerBinding& binding, TaskRecord& task, const Admission::Ticket& ticket) {
  IssuedTask issued{.task = &task, .expected = ticket.expected, .version = admission_.grant().version};
  Pipeline& pipeline = pipelines_[ticket.pipeline];
  Queue* queue = nullptr;
  body_.emplace(Body{ticket, is_outer(binding)});
  task.prefetch_successors();
  try {
    client_.insist();
    const LeaseClient::Unattended unattended(client_);
    begin_writing(task, worker_.memory);
    queue = &pipeline.queue();
    queue->begin_task(*ticket.library_sms);
    if (loan_) loan_->gate(*queue, admission_.own_library_sms());
    const AwaitedTask awaited([this, queue] { await_launches(*queue); });
    run_body(binding, task, *queue, *ticket.library_sms);
  } catch (...) {
    issued.outcome = TaskFlow::fail(task);
  }
  body_.reset();

  if (queue != nullptr) {
    queue->end_task();
    issued.kind = queue->launch_kind();
  }
  issued.sms = admission_.sms_for(issued.kind, *ticket.library_sms).size();
  if (issued.kind > LaunchKind::elastic) client_.need_groups();
  if (!issued.outcome && ticket.kind < issued.kind) admission_.learn(*task.codelet, issued.kind);
  // An empty task would otherwise count as elastic, and keep library kernels from being queued behind it.
  if (queue != nullptr && !queue->task_has_work() && !pipeline.empty()) issued.kind = pipeline.last_kind();
  pipeline.add(std::move(issued));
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

// A body is waiting in a call of CUDA. Once it has taken a stream, its launches have been waited for.
void Launcher::await_launches(Queue& queue) {
  if (worker_.kind != DeviceKind::cuda || queue.launch_kind() != LaunchKind::elastic) return;
  for (const Mark mark = queue.mark(); queue.reached() < mark;) while_waiting();
}

// A body is waiting for a loan, or mixes both kinds of kernel and is waiting for a marked one.
void Launcher::while_waiting() {
  attend_();
  if (!body_) return;
  Pipeline& waiting = pipelines_[body_->ticket.pipeline];
  for (Pipeline& pipeline : pipelines_) {
    if (&pipeline != &waiting) pipeline.seal();
  }
  static_cast<void>(retire(&waiting));
  // The loan may stay away for long, and neither the tasks ahead nor a resize should wait for it.
  const bool is_gated = waiting.queue().launch_kind() == LaunchKind::gated;
  if (is_gated) waiting.retire_beside_body();
  if (client_.needs_applying()) {
    DeviceWork work = device_work();
    if (is_gated && !work.opaque_since && !waiting.queue().drained()) work.opaque_since = admission_.grant().version;
    client_.apply(work);
  }
  client_.insist();
  if (body_->ticket.library_sms->empty() && flow_.closing() && is_stranded(client_.grant())) throw_stranded();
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
  if (client_.needs_applying()) client_.apply(device_work());
  if (client_.is_refused() && in_flight()) insist_on_grant();
  return any;
}

bool Launcher::retire(const Pipeline* except) {
  bool any = false;
  for (Pipeline& pipeline : pipelines_) any |= &pipeline != except && pipeline.retire();
  return any;
}

void Launcher::finish(IssuedTask& issued, const Pipeline& pipeline) {
  TaskRecord& task = *issued.task;
  TaskFlow& flow = TaskFlow::of(task);
  if (issued.expected > kBrief || flow.monitor().active() || ++brief_tasks_ % kSamplePeriod == 0) {
    report(issued, pipeline);
  }
  flow.finish(task, std::move(issued.outcome), spent_);
  if (pipeline.empty() || nested_) flow.announce();
}

void Launcher::report(const IssuedTask& issued, const Pipeline& pipeline) const {
  int company = 1;
  for (const Pipeline& other : pipelines_) company += &other != &pipeline && !other.empty() ? 1 : 0;
  Monitor::DeviceRun run{.worker = worker_,
                         .begin = issued.began,
                         .end = issued.ended,
                         .company = company,
                         .kind = issued.kind,
                         .failed = issued.outcome != nullptr,
                         .steady = issued.version == client_.published()};
  run.worker.sms = client_.lease() != nullptr ? issued.sms : 0;
  TaskFlow::of(*issued.task).monitor().ran_on_device(*issued.task, run);
}

// Keeping to the grant

// A running body has been promised its library SMs until it returns, but for a loan that it follows. Its marked kernels
// may use them too, since parking one would keep the resize from ever taking effect. And an outer task that is parked
// here would wait for ever, whatever SMs its own context has.
DeviceWork Launcher::device_work() const {
  DeviceWork work{.any = in_flight() || body_, .needs_own_units = body_ && body_->is_outer};
  if (body_) work.promised = loan_ ? admission_.own_library_sms() : *body_->ticket.library_sms;
  if (!work.promised.empty()) work.opaque_since = admission_.grant().version;
  const auto is_outer_task = [this](const Node* task) { return &task->sink() != &flow_; };
  for (const Pipeline& pipeline : pipelines_) {
    if (pipeline.empty()) continue;
    if (const auto since = pipeline.opaque_since())
      work.opaque_since = std::min(*since, work.opaque_since.value_or(*since));
    work.needs_own_units |= nested_ && std::ranges::any_of(pipeline.tasks(), is_outer_task);
  }
  return work;
}

// Otherwise marked kernels could stay parked for ever, or run on SMs that have been given up.
void Launcher::insist_on_grant() try { client_.insist(); } catch (const DeviceError&) {
  for (Pipeline& pipeline : pipelines_) {
    if (pipeline.load().has_elastic_work()) pipeline.abandon();
  }
}

void Launcher::give_up_if_stranded() {
  if (!is_stranded(admission_.grant())) return;
  const auto hopeless = [this](const Node* task) { return flow_.gives_up_on(*task); };
  for (Pipeline& pipeline : pipelines_) {
    if (!pipeline.load().has_elastic_work() || std::ranges::none_of(pipeline.tasks(), hopeless)) continue;
    pipeline.seal();
    // What has run already may take the host a moment to see.
    if (poll_until(Clock::now() + 10ms, [&] { return pipeline.retire(), !pipeline.load().has_elastic_work(); }))
      continue;
    try {
      throw_stranded();
    } catch (const Error&) {
      pipeline.abandon();
    }
  }
}

void Launcher::throw_stranded() const {
  throw Error(fmt::format("it was cancelled: context '{}' was left with no SMs to finish it on", client_.info().name));
}

}  // namespace smlease::detail
