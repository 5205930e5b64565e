#include <smlease/contexts/workers/device_worker.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace smlease::detail {
namespace {

using namespace std::chrono_literals;

// Tasks whose data is copied in while others run.
constexpr std::size_t kLookahead = 4;

// Tasks queued between two looks at what has finished.
constexpr int kBurst = 16;

// Timing a task costs a twentieth of a launch, so of those this brief, in seconds, only some are timed.
constexpr double kBrief = 20e-6;
constexpr unsigned kSamplePeriod = 7;

// How long the thread polls without progress before it starts to sleep: without work, and with some.
constexpr auto kIdlePolling = 10ms;
constexpr auto kBusyPolling = 50ms;

[[noreturn]] void throw_stranded(const std::string& context) {
  throw Error(fmt::format("it was cancelled: context '{}' was left with no SMs to finish it on", context));
}

}  // namespace

DeviceWorker::DeviceWorker(const Setup& setup)
    : worker_(setup.worker),
      arbiter_(setup.arbiter),
      trades_(worker_.kind == DeviceKind::cuda && (setup.options.lends || setup.options.borrows)),
      linger_(setup.options.linger),
      lease_(worker_.kind == DeviceKind::cuda ? setup.device.make_lease(setup.first_sms) : nullptr),
      station_{setup.holder, setup.options.name, worker_.index, setup.scope, lease_.get(), bell_.get()},
      blocks_(std::make_shared<StreamBlocks>(setup.device, arbiter_, station_, setup.options.lends,
                                             setup.options.urgent || setup.options.lends)),
      lodging_(setup.berth),
      admission_(lease_.get(), worker_.memory, setup.timings, pipelines_) {
  for (const auto& flow : setup.flows) seats_.push_back({flow, worker_});
  for (std::size_t i = 0; i < Admission::kPipelines; ++i) {
    const bool urgent = setup.options.urgent || setup.options.lends || i + 1 == Admission::kPipelines;
    pipelines_.emplace_back(setup.device, QueueOptions{lease_.get(), urgent, [this] { while_waiting(); }},
                            [this, i](Flight& flight) { land(flight, pipelines_[i]); });
  }
  arbiter_.attach(station_);
  thread_ = std::thread([this] { without_waiting([this] { serve(); }); });
}

DeviceWorker::~DeviceWorker() {
  enlist(false, {});
  stopping_ = true;
  bell_->ring();
  thread_.join();
  arbiter_.detach(station_);
}

// What a context only borrows is not a part of the leases around it.
void DeviceWorker::enlist(bool listed, const Units& kept) {
  const std::size_t count = !listed ? 0 : kept.empty() ? 1 : seats_.size();
  if (std::exchange(listed_, count) == count) return;
  Post post{worker_, bell_};
  post.worker.sms = lease_ ? kept.size() : 0;
  post.worker.borrowed = kept.empty();
  for (const Seat& seat : seats_) {
    seat.flow->reseat([&](std::vector<Post>& posts) {
      std::erase_if(posts, [&](const Post& other) { return other.worker.id == worker_.id; });
      if (&seat < seats_.data() + count) posts.push_back(post);
    });
  }
}

void DeviceWorker::serve() {
  auto last_progress = Clock::now();
  auto last_work = last_progress;
  for (Backoff backoff; !stopping_ || in_flight() || !staged_.empty();) {
    lodging_.settle();
    if (inquiry_->asked()) inquiry_->answer(locate());
    const bool progress = step();
    const bool has_work = in_flight() || !staged_.empty() || wants_sms();
    if (has_work != station_.active) station_.active = has_work;
    if (station_.launched && !in_flight()) station_.launched = false;
    const auto now = Clock::now();
    if (has_work || progress) last_work = now;
    // The room that a lender waits for may be held by its borrower.
    const bool stalled = !staged_.empty() && !in_flight() && std::ranges::all_of(staged_, &Staged::lacks_room);
    set_busy(!stalled && (has_work || (busy_ && now - last_work < linger_)));
    if (progress) {
      last_progress = now;
      backoff = {};
    } else if (now - last_progress < (has_work ? kBusyPolling : kIdlePolling)) {
      backoff();
    } else {
      rest(now - last_work);
    }
  }
  pipelines_.clear();
  seats_.front().flow->arena().records().flush(spent_);
}

bool DeviceWorker::step() {
  bool progress = refresh();
  progress |= retire();
  progress |= blocks_->draining() && blocks_->retire([this] { set_busy(true); });
  if (station_.unenforced && in_flight()) insist_on_grant();
  if (station_.departing) {
    station_.has_guests = has_guests();
    arbiter_.poll();
  }
  if (stopping_ || !admission_.grant().keeps_any) give_up_if_stranded();

  for (int round = 0; round < kBurst; ++round) {
    bool issued = take();
    issued |= issue_staged();
    // Chains give way to a task that is waiting for room, or it could wait for ever.
    if (std::ranges::none_of(staged_, &Staged::has_data)) {
      for (Pipeline& pipeline : pipelines_) issued |= follow(pipeline);
    }
    if (!issued) {
      for (Pipeline& pipeline : pipelines_) pipeline.seal();
      break;
    }
    progress = true;
  }
  return progress;
}

// Nothing announces a device's progress, so with work outstanding the sleep is short.
void DeviceWorker::rest(Clock::duration idle_for) {
  seats_.front().flow->arena().records().flush(spent_);
  const bool parked = admission_.sms().empty() && !station_.departing;
  const bool draining = blocks_->draining();
  const auto deadline = station_.active || station_.departing || draining ? Clock::now() + (parked ? 5ms : 100us)
                        : busy_                                           ? Clock::now() + (linger_ - idle_for)
                                                                          : kNever;
  bell_->sleep(
      [&] {
        if (station_.version != admission_.grant().version || blocks_->draining() != draining) return true;
        const auto served = std::span(seats_).first(admission_.grant().keeps_any ? seats_.size() : 1);
        return !station_.active && (stopping_ || std::ranges::any_of(served, &Seat::may_have_work));
      },
      deadline);
}

bool DeviceWorker::refresh() {
  if (station_.version == admission_.grant().version) return false;
  admission_.update(arbiter_.grant(station_));
  for (Seat& seat : seats_) {
    seat.worker.sms = lease_ ? admission_.sms().size() : 0;
    seat.worker.borrowed = !admission_.grant().keeps_any;
    seat.flow->scheduler().resized(seat.worker);
  }
  return true;
}

bool DeviceWorker::retire(const Pipeline* except) {
  bool any = false;
  for (Pipeline& pipeline : pipelines_) any |= &pipeline != except && pipeline.retire();
  return any;
}

void DeviceWorker::land(Flight& flight, const Pipeline& pipeline) {
  TaskRecord& task = *flight.task;
  TaskFlow& flow = TaskFlow::of(task);
  if (flight.expected > kBrief || flow.monitor().active() || ++brief_landings_ % kSamplePeriod == 0) {
    report(flight, pipeline);
  }
  if (flight.library && issuing_ == nullptr && flight.version != pipeline.library_version()) publish_library_work();
  flow.finish(task, std::move(flight.outcome), spent_);
  if (pipeline.empty() || seats_.size() > 1) flow.announce();
}

void DeviceWorker::report(const Flight& flight, const Pipeline& pipeline) const {
  int company = 1;
  for (const Pipeline& other : pipelines_) company += &other != &pipeline && !other.empty() ? 1 : 0;
  Monitor::Landing landing{.worker = worker_,
                           .begin = flight.began,
                           .end = flight.ended,
                           .company = company,
                           .library = flight.library,
                           .failed = flight.outcome != nullptr,
                           .steady = flight.version == station_.version};
  landing.worker.sms = lease_ ? flight.sms : 0;
  TaskFlow::of(*flight.task).monitor().landed(*flight.task, landing);
}

// Takes a task from one of the contexts, which take turns.
bool DeviceWorker::take() {
  if (stopping_ || admission_.sms().empty() || staged_.size() >= kLookahead) return false;
  const bool full = std::ranges::any_of(staged_, &Staged::has_data);
  for (std::size_t i = 0; i < seats_.size(); ++i) {
    Seat& seat = seats_[next_seat_++ % seats_.size()];
    if (is_guest(seat) && admission_.grant().own.empty()) continue;
    if (full && !seat.flow->scheduler().has_urgent(worker_.kind)) continue;
    if (TaskRecord* const task = seat.pop()) {
      station_.active = true;
      set_busy(true);
      staged_.push_back({&seat, task});
      return true;
    }
  }
  return false;
}

bool DeviceWorker::issue_staged() {
  const auto leaves = [this](Staged& staged) {
    TaskRecord& task = *staged.task;
    TaskFlow& flow = *staged.seat->flow;
    try {
      flow.check(task);
      if (!staged.has_data()) staged.progress = prepare(task, worker_.memory);
      if (staged.progress == Progress::too_large) staged.seat->pass_on(task);
      if (staged.progress == Progress::too_large || staged.progress == Progress::set_aside) return true;
    } catch (...) {
      flow.finish(task, TaskFlow::fail(task), spent_);
      flow.announce();
      return true;
    }
    if (!staged.lacks_room()) set_busy(true);
    const auto ticket = staged.has_data() ? admission_.admit(task, nullptr) : std::nullopt;
    if (!ticket || !claim(*staged.seat)) return false;
    issue(*staged.seat, task, *ticket);
    return true;
  };
  for (auto staged = staged_.begin(); staged != staged_.end(); ++staged) {
    static_cast<void>(refresh());
    if (!leaves(*staged)) continue;
    staged_.erase(staged);
    return true;
  }
  return false;
}

// Queues a task that waits only for tasks in this pipeline, whose order the device keeps.
bool DeviceWorker::follow(Pipeline& pipeline) {
  if (pipeline.empty() || pipeline.has_failures() || stopping_) return false;
  Node* const next = Node::next_in_line(pipeline.tasks());
  if (next == nullptr) return false;
  const auto seat = std::ranges::find(seats_, &next->sink(), [](const Seat& s) -> Sink* { return s.flow.get(); });
  if (seat == seats_.end()) return false;
  auto& task = static_cast<TaskRecord&>(*next);
  if (!task.runs_on(worker_)) return false;

  static_cast<void>(refresh());
  const auto ticket = admission_.admit(task, &pipeline);
  if (!ticket || !seat->flow->scheduler().follows(task, seat->worker)) return false;
  if (!prepare_ahead(task, worker_.memory, [&] { return claim(*seat); })) return false;
  if (Node::take_over(pipeline.tasks(), task)) pipeline.seal();  // The others need not wait for this one too.
  issue(*seat, task, *ticket);
  return true;
}

// Announces that library work may start under the present grant, and says whether that is still in force.
bool DeviceWorker::claim(const Seat& seat) {
  if (is_guest(seat)) {
    if (admission_.grant().own.empty()) return false;
    if (!station_.has_guests) station_.has_guests = true;
  }
  const Version version = admission_.grant().version;
  if (version < station_.library_version) station_.library_version = version;
  if (station_.version == version) return true;
  publish_library_work();
  return false;
}

void DeviceWorker::issue(const Seat& seat, TaskRecord& task, const Admission::Ticket& ticket) {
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
    run_body(seat, task, *queue, *ticket.library_sms);
  } catch (...) {
    flight.outcome = TaskFlow::fail(task);
  }
  issuing_ = nullptr;
  if (std::exchange(holding_, false)) arbiter_.hold(station_, {});

  flight.library = !lease_ || (queue != nullptr && queue->used_library());
  flight.sms = (flight.library ? *ticket.library_sms : admission_.sms()).size();
  flight.issued = Clock::now();
  if (!flight.outcome) admission_.learn(*task.codelet, flight.library);
  ticket.pipeline->add(std::move(flight));
  publish_library_work();
}

void DeviceWorker::run_body(const Seat& seat, TaskRecord& task, Queue& queue, const SmSet& library_sms) const {
  std::optional<Monitor::Scope> scope;
  if (Monitor& monitor = seat.flow->monitor(); monitor.active()) scope.emplace(monitor, task, seat.worker, 0, false);
  const DeviceTask base({seat.worker, task.accesses(), task.values()}, queue);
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
void DeviceWorker::while_waiting() {
  lodging_.settle();
  if (inquiry_->asked()) inquiry_->answer(locate());
  if (issuing_ == nullptr) return;
  arbiter_.insist(station_);
  const SmSet& library_sms = *issuing_->library_sms;
  if (library_sms.empty()) {
    publish_library_work();
    if (closing() && arbiter_.grant(station_).reach.empty() && !station_.departing) throw_stranded(station_.context);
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

void DeviceWorker::publish_library_work() {
  Version oldest = Station::kNoLibraryWork;
  for (const Pipeline& pipeline : pipelines_) oldest = std::min(oldest, pipeline.library_version());
  if (oldest != station_.library_version) station_.library_version = oldest;
}

void DeviceWorker::set_busy(bool busy) {
  if (trades_ && std::exchange(busy_, busy) != busy) arbiter_.set_busy(station_, busy);
}

// Otherwise marked kernels could stay parked for ever, or run on SMs that have been given up.
void DeviceWorker::insist_on_grant() try { arbiter_.insist(station_); } catch (const DeviceError&) {
  for (Pipeline& pipeline : pipelines_) {
    if (pipeline.has_marked_work()) pipeline.abandon();
  }
}

// Tasks that have not started can go elsewhere. Marked kernels that are parked for good are cancelled.
void DeviceWorker::give_up_if_stranded() {
  std::erase_if(staged_, [this](const Staged& staged) {
    if (!stopping_ && !admission_.grant().reach.empty() && !is_guest(*staged.seat)) return false;
    staged.task->release();
    staged.seat->flow->route(*staged.task);
    return true;
  });
  if (!admission_.grant().reach.empty() || station_.departing) return;
  const auto hopeless = [this](const Node* task) { return seats_.front().flow->gives_up_on(*task); };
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

// Tasks of the contexts around its own.
bool DeviceWorker::has_guests() const {
  const auto is_foreign = [this](const Node* task) { return &task->sink() != seats_.front().flow.get(); };
  return std::ranges::any_of(pipelines_, [&](const Pipeline& p) { return std::ranges::any_of(p.tasks(), is_foreign); });
}

bool DeviceWorker::closing() const { return seats_.front().flow->closing(); }

bool DeviceWorker::in_flight() const { return !std::ranges::all_of(pipelines_, &Pipeline::empty); }

bool DeviceWorker::wants_sms() const {
  const auto wants = [this](const Seat& seat) {
    return (!is_guest(seat) || admission_.grant().keeps_any) && seat.flow->scheduler().wants(worker_.kind);
  };
  return admission_.sms().empty() && !admission_.grant().reach.empty() && !stopping_ &&
         std::ranges::any_of(seats_, wants);
}

}  // namespace smlease::detail
