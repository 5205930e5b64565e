#include "support/cpu_cases.hpp"

namespace bench {
namespace {

class OpenMp final : public Runner {
 public:
  explicit OpenMp(const Request& request) : threads_(request.count + 1) {}

  double run_independent(std::uint64_t count) override {
    return in_team([count] {
      for (std::uint64_t i = 1; i <= count; ++i) {
#pragma omp task firstprivate(i)
        tally(i);
      }
    });
  }

  double run(Graph& graph) override {
    return in_team([&graph] {
      for (const Step& step : graph.steps) submit(&graph, &step);
    });
  }

 private:
  static void submit(Graph* graph, const Step* step) {
    [[maybe_unused]] Cell* const cells = graph->cells.data();
    // clang-format off
#pragma omp task depend(inout : cells[step->out]) depend(iterator(i = 0 : step->input_count), in : cells[step->in[i]])
    // clang-format on
    graph->run(*step);
  }

  template <class Submit>
  [[nodiscard]] double in_team(Submit submit) const {
    double microseconds = 0;
#pragma omp parallel num_threads(threads_)
#pragma omp single
    {
      const auto start = Clock::now();
      submit();
#pragma omp taskwait
      microseconds = microseconds_since(start);
    }
    return microseconds;
  }

  int threads_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::serve(argc, argv, bench::cpu_cases<bench::OpenMp>()); }
