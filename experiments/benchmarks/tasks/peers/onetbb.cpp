#include "support/cpu_cases.hpp"

#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <deque>

namespace bench {
namespace {

namespace flow = tbb::flow;

/// Graphs are flow graphs, which are handed their edges.
class OneTbb final : public Runner {
 public:
  explicit OneTbb(const Request& request)
      : limit_(tbb::global_control::max_allowed_parallelism, request.count + 1), arena_(request.count + 1) {}

  double run_independent(std::uint64_t count) override {
    return arena_.execute([count] {
      tbb::task_group group;
      return microseconds_for([&] {
        for (std::uint64_t i = 1; i <= count; ++i) group.run([i] { tally(i); });
        group.wait();
      });
    });
  }

  double run(Graph& graph) override {
    return arena_.execute([&] { return run_flow_graph(graph); });
  }

 private:
  static double run_flow_graph(Graph& graph) {
    const auto predecessors = graph.predecessors();
    flow::graph flow_graph;
    std::deque<flow::continue_node<flow::continue_msg>> nodes;
    return microseconds_for([&] {
      for (std::size_t i = 0; i < graph.steps.size(); ++i) {
        nodes.emplace_back(flow_graph, [&graph, i](flow::continue_msg) { graph.run(graph.steps[i]); });
        for (const std::uint32_t before : predecessors[i]) flow::make_edge(nodes[before], nodes[i]);
      }
      for (std::size_t i = 0; i < nodes.size(); ++i) {
        if (predecessors[i].empty()) nodes[i].try_put({});
      }
      flow_graph.wait_for_all();
    });
  }

  tbb::global_control limit_;
  tbb::task_arena arena_;
};

long fibonacci(int n) {
  if (n < 2) return n;
  long first = 0;
  long second = 0;
  tbb::task_group group;
  group.run([&] { first = fibonacci(n - 1); });
  group.run([&] { second = fibonacci(n - 2); });
  group.wait();
  return first + second;
}

// The caller is one of the workers here, as it does nothing but wait otherwise.
double recursion(const Request& request) {
  tbb::task_arena arena(request.count);
  return time_fibonacci(request, [&](int n) { return arena.execute([n] { return fibonacci(n); }); });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Cases cases = bench::cpu_cases<bench::OneTbb>();
  cases.emplace("fibonacci", bench::recursion);
  return bench::serve(argc, argv, cases);
}
