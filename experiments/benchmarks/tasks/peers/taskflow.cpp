#include "support/cpu_cases.hpp"

#include <taskflow/taskflow.hpp>

namespace bench {
namespace {

/// It is handed its edges. The variant `graph` builds a graph and then runs it; `async` runs tasks as they come.
class Taskflow final : public Runner {
 public:
  explicit Taskflow(const Request& request) : async_(request.variant == "async"), executor_(request.count) {}

  double run_independent(std::uint64_t count) override {
    tf::Taskflow taskflow;
    return microseconds_for([&] {
      for (std::uint64_t i = 1; i <= count; ++i) {
        if (async_) {
          executor_.silent_async([i] { tally(i); });
        } else {
          taskflow.emplace([i] { tally(i); });
        }
      }
      finish(taskflow);
    });
  }

  double run(Graph& graph) override { return async_ ? run_async(graph) : run_graph(graph); }

 private:
  double run_graph(Graph& graph) {
    const auto predecessors = graph.predecessors();
    tf::Taskflow taskflow;
    std::vector<tf::Task> tasks(graph.steps.size());
    return microseconds_for([&] {
      for (std::size_t i = 0; i < tasks.size(); ++i) {
        tasks[i] = taskflow.emplace([&graph, i] { graph.run(graph.steps[i]); });
        for (const std::uint32_t before : predecessors[i]) tasks[before].precede(tasks[i]);
      }
      finish(taskflow);
    });
  }

  double run_async(Graph& graph) {
    const auto predecessors = graph.predecessors();
    std::vector<tf::AsyncTask> tasks(graph.steps.size());
    std::vector<tf::AsyncTask> after;
    return microseconds_for([&] {
      for (std::size_t i = 0; i < tasks.size(); ++i) {
        after.clear();
        for (const std::uint32_t before : predecessors[i]) after.push_back(tasks[before]);
        const auto body = [&graph, i] { graph.run(graph.steps[i]); };
        tasks[i] = executor_.silent_dependent_async(body, after.begin(), after.end());
      }
      executor_.wait_for_all();
    });
  }

  void finish(tf::Taskflow& taskflow) {
    if (!async_) executor_.run(taskflow);
    executor_.wait_for_all();
  }

  bool async_;
  tf::Executor executor_;
};

double round_trip(const Request& request) {
  tf::Executor executor(request.count);
  return time_round_trip(request, [&](std::uint64_t number) { executor.async([number] { tally(number); }).get(); });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Cases cases = bench::cpu_cases<bench::Taskflow>();
  cases.emplace("round_trip", bench::round_trip);
  return bench::serve(argc, argv, cases);
}
