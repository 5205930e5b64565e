#include "ours/runner.hpp"

namespace bench {
namespace {

using In = sl::VariableView<const Cell>;

template <class... Inputs>
const sl::Codelet kStep{"step", sl::on_cpu([](sl::CpuTask&, std::uint32_t rounds, sl::VariableView<Cell> out,
                                              Inputs... in) { update(*out, (in->value + ... + 0), rounds); })};

}  // namespace

double Smlease::run_independent(std::uint64_t count) {
  return microseconds_for([&] {
    for (std::uint64_t i = 1; i <= count; ++i) context.submit(kTally, i);
    context.wait();
  });
}

double Smlease::run(Graph& graph) {
  std::vector<sl::Variable<Cell>> handles;
  handles.reserve(graph.cells.size());
  for (Cell& cell : graph.cells) handles.push_back(runtime.variable(cell));
  return microseconds_for([&] {
    for (const Step& step : graph.steps) {
      const auto out = sl::read_write(handles[step.out]);
      const auto in = [&](std::size_t i) { return sl::read(handles[step.in[i]]); };
      if (step.input_count == 0) context.submit(kStep<>, graph.rounds, out);
      if (step.input_count == 1) context.submit(kStep<In>, graph.rounds, out, in(0));
      if (step.input_count == 2) context.submit(kStep<In, In>, graph.rounds, out, in(0), in(1));
      if (step.input_count == 3) context.submit(kStep<In, In, In>, graph.rounds, out, in(0), in(1), in(2));
    }
    context.wait();
  });
}

}  // namespace bench
