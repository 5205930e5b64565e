// The variant is the name of a scheduling policy.
#include "support/cpu_cases.hpp"
#include "support/device_cases.hpp"

#define CL_TARGET_OPENCL_VERSION 120
#include <starpu.h>

#include <array>
#include <cmath>

namespace bench {
namespace {

class Session {
 public:
  Session(const Request& request, int cpus, int opencl) {
    starpu_conf conf;
    starpu_conf_init(&conf);
    conf.sched_policy_name = request.variant.c_str();
    conf.ncpus = cpus;
    conf.ncuda = 0;
    conf.nopencl = opencl;
    require(starpu_init(&conf) == 0, "StarPU did not start");
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { starpu_shutdown(); }
};

template <class T>
starpu_data_handle_t register_variable(T& value) {
  starpu_data_handle_t handle = nullptr;
  starpu_variable_data_register(&handle, STARPU_MAIN_RAM, reinterpret_cast<std::uintptr_t>(&value), sizeof value);
  return handle;
}

// Tasks are made by hand, which is cheaper than `starpu_task_insert`. Their argument is a number in a pointer.
starpu_task* make_task(starpu_codelet& codelet, std::uintptr_t number) {
  starpu_task* const task = starpu_task_create();
  task->cl = &codelet;
  task->cl_arg = reinterpret_cast<void*>(number);
  return task;
}

void submit(starpu_task* task) {
  if (starpu_task_submit(task) != 0) require(false, "StarPU refused a task");
}

starpu_codelet make_codelet(starpu_cpu_func_t body, int handles) {
  starpu_codelet codelet;
  starpu_codelet_init(&codelet);
  codelet.cpu_funcs[0] = body;
  codelet.nbuffers = handles;
  for (int i = 0; i < handles; ++i) codelet.modes[i] = i == 0 ? STARPU_RW : STARPU_R;
  return codelet;
}

void tally_body(void** /*buffers*/, void* number) { tally(reinterpret_cast<std::uintptr_t>(number)); }

template <int Inputs>
void step_body(void** buffers, void* rounds) {
  const auto cell = [buffers](int i) { return reinterpret_cast<Cell*>(STARPU_VARIABLE_GET_PTR(buffers[i])); };
  std::uint64_t sum = 0;
  for (int i = 1; i <= Inputs; ++i) sum += cell(i)->value;
  update(*cell(0), sum, reinterpret_cast<std::uintptr_t>(rounds));
}

class StarPu final : public Runner {
 public:
  explicit StarPu(const Request& request) : session_(request, request.count, 0) {}

  double run_independent(std::uint64_t count) override {
    return microseconds_for([&] {
      for (std::uint64_t i = 1; i <= count; ++i) submit(make_task(tally_, i));
      starpu_task_wait_for_all();
    });
  }

  double run(Graph& graph) override {
    std::vector<starpu_data_handle_t> handles;
    handles.reserve(graph.cells.size());
    for (Cell& cell : graph.cells) handles.push_back(register_variable(cell));
    const double microseconds = microseconds_for([&] {
      for (const Step& step : graph.steps) {
        starpu_task* const task = make_task(steps_[step.input_count], graph.rounds);
        task->handles[0] = handles[step.out];
        for (std::uint32_t i = 0; i < step.input_count; ++i) task->handles[i + 1] = handles[step.in[i]];
        submit(task);
      }
      starpu_task_wait_for_all();
    });
    for (starpu_data_handle_t handle : handles) starpu_data_unregister(handle);
    return microseconds;
  }

  void submit_and_wait(std::uint64_t number) {
    starpu_task* const task = make_task(tally_, number);
    task->synchronous = 1;
    submit(task);
  }

 private:
  starpu_codelet tally_ = make_codelet(tally_body, 0);
  std::array<starpu_codelet, 4> steps_{make_codelet(step_body<0>, 1), make_codelet(step_body<1>, 2),
                                       make_codelet(step_body<2>, 3), make_codelet(step_body<3>, 4)};
  Session session_;
};

double round_trip(const Request& request) {
  StarPu starpu(request);
  return time_round_trip(request, [&](std::uint64_t number) { starpu.submit_and_wait(number); });
}

double start_and_stop(const Request& request) {
  return median_of(request, [&] {
    const double microseconds = microseconds_for([&] { StarPu(request).submit_and_wait(1); });
    require_tally_up_to(1);
    return microseconds / 1000;
  });
}

#ifdef STARPU_USE_OPENCL
class OpenClCounters final : public Counters {
 public:
  explicit OpenClCounters(const Request& request) : session_(request, 0, 1) {
    require(starpu_opencl_load_opencl_from_string(kOpenClSource, &program_, nullptr) == 0, "the kernel did not build");
    int device = 0;
    starpu_worker_get_ids_by_type(STARPU_OPENCL_WORKER, &device, 1);
    starpu_opencl_load_kernel(&kernel_, &queue_, &program_, "increment", starpu_worker_get_devid(device));
    codelet_.opencl_funcs[0] = body;
    codelet_.opencl_flags[0] = STARPU_OPENCL_ASYNC;
    for (unsigned& value : values_) handles_.push_back(register_variable(value));
  }
  ~OpenClCounters() override {
    starpu_opencl_release_kernel(kernel_);
    starpu_opencl_unload_opencl(&program_);
  }

  void increment(std::size_t counter) override {
    starpu_task* const task = make_task(codelet_, reinterpret_cast<std::uintptr_t>(this));
    task->handles[0] = handles_[counter];
    submit(task);
  }
  void wait() override { starpu_task_wait_for_all(); }
  std::vector<unsigned> read() override {
    for (starpu_data_handle_t handle : handles_) starpu_data_unregister(handle);
    return values_;
  }

 private:
  static void body(void** buffers, void* counters) {
    const auto& self = *static_cast<OpenClCounters*>(counters);
    auto* const buffer = reinterpret_cast<cl_mem>(STARPU_VARIABLE_GET_PTR(buffers[0]));
    const std::size_t one = 1;
    clSetKernelArg(self.kernel_, 0, sizeof(cl_mem), &buffer);
    clEnqueueNDRangeKernel(self.queue_, self.kernel_, 1, nullptr, &one, nullptr, 0, nullptr, nullptr);
  }

  starpu_codelet codelet_ = make_codelet(nullptr, 1);
  Session session_;
  starpu_opencl_program program_{};
  cl_kernel kernel_ = nullptr;
  cl_command_queue queue_ = nullptr;
  std::vector<unsigned> values_ = std::vector<unsigned>(kCount);
  std::vector<starpu_data_handle_t> handles_;
};
#endif

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Cases cases = bench::cpu_cases<bench::StarPu>();
  // A build of StarPU has a limit, and silently starts no more workers. An efficiency would then mean nothing.
  cases.emplace("most_workers", [](const bench::Request&) { return STARPU_MAXCPUS; });
  cases["smallest_task"] = [measure = cases["smallest_task"]](const bench::Request& request) {
    return request.count > STARPU_MAXCPUS ? std::nan("") : measure(request);
  };
  cases.emplace("round_trip", bench::round_trip);
  cases.emplace("start_cpu", bench::start_and_stop);
#ifdef STARPU_USE_OPENCL
  cases.merge(bench::device_cases<bench::OpenClCounters>("opencl"));
#endif
  return bench::serve(argc, argv, cases);
}
