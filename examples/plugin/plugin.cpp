#include <smlease/experiments/catalog.hpp>
#include <smlease/smlease.hpp>

using namespace smlease;

// clang-format off
namespace marked { KernelCall bind_tick(unsigned* counters, std::size_t n); }
namespace untransformed { KernelCall bind_tick(unsigned* counters, std::size_t n); }
// clang-format on

void tick_cpu(CpuTask&, bool, VectorView<unsigned> counters) {
  for (unsigned& counter : counters) ++counter;
}
void tick_cuda(CudaTask& task, bool native, VectorView<unsigned> counters) {
  task.cuda().launch((native ? untransformed::bind_tick : marked::bind_tick)(counters.data(), counters.size()));
}

struct Ticks : Workload {  // Each request adds one to every counter.
  Ticks(Runtime& runtime, Context&, const WorkloadOptions& options)
      : tick("tick", on_cpu(options.devices.cpu ? tick_cpu : nullptr), on_cuda(tick_cuda)),
        memory(options.arguments.count("n")),
        counters(runtime.vector(std::span{memory})) {}
  Request submit(Context& context, bool native) override {
    ++requests;
    return {context.submit(tick, native, read_write(counters))};
  }
  std::optional<std::string> fault() override {
    const bool right = std::ranges::count(acquire(read(counters)), requests) == std::ssize(memory);
    return right ? std::nullopt : std::optional("a counter is off");
  }
  Codelet<bool, VectorView<unsigned>> tick;
  std::vector<unsigned> memory;
  Vector<unsigned> counters;
  unsigned requests = 0;
};

struct NewestFirst : Policy {
  void push(ReadyTask task) override { waiting.insert(waiting.begin(), task); }
  std::optional<ReadyTask> pop(const Worker& worker) override {
    const auto found = std::ranges::find_if(waiting, [&](ReadyTask task) { return task.runs_on(worker); });
    if (found == waiting.end()) return std::nullopt;
    const ReadyTask task = *found;
    waiting.erase(found);
    return task;
  }
  std::vector<ReadyTask> waiting;
};

struct FirstComeFirstServed : Hypervisor {  // The first tenant with work gets all that the others can spare.
  std::vector<int> decide(const Situation& now) override {
    int spare = now.total;
    for (const Observation& tenant : now.contexts) spare -= tenant.min;
    std::vector<int> leases;
    for (const Observation& tenant : now.contexts) {
      leases.push_back(tenant.unfinished > 0 ? std::min(tenant.max, tenant.min + spare) : tenant.min);
      spare -= leases.back() - tenant.min;
    }
    return leases;
  }
};

void smlease_plugin(experiments::Catalog& catalog) {
  catalog.add_workload<Ticks>({.name = "ticks",
                               .help = "counts requests",
                               .parameters = {Parameter::count("n", 1 << 20, "counters")},
                               .devices = {.cpu = true, .cuda = true}});
  catalog.add_policy<NewestFirst>("newest_first", "runs the task that became ready last");
  catalog.add_hypervisor<FirstComeFirstServed>("first_come", "favours the first tenant that has work");
}
