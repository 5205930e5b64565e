#include <smlease/experiments/studies/pairs.hpp>

#include <smlease/experiments/input/overrides.hpp>
#include <smlease/experiments/results/table.hpp>
#include <smlease/experiments/run/fit.hpp>
#include <smlease/experiments/studies/ready_made.hpp>

#include <fmt/core.h>

#include <map>
#include <utility>

namespace smlease::experiments {
namespace {

constexpr const char* kPairsScenario =
    "{name: pairs, seconds: 0.3, repeats: 3, sharing: [shared, fixed], tenants: [{name: a}, {name: b}]}";

/// Slowdowns for each mode, by the victim's and then the neighbour's position among the workloads.
using Matrices = std::map<std::string, std::map<std::pair<std::size_t, std::size_t>, std::vector<double>>>;

std::string format_matrices(const Matrices& matrices, const std::vector<std::string>& workloads) {
  std::string text;
  for (const auto& [label, slowdowns] : matrices) {
    std::vector<Cells> cells{{label}};
    cells[0].insert(cells[0].end(), workloads.begin(), workloads.end());
    for (std::size_t victim = 0; victim < workloads.size(); ++victim) {
      Cells& row = cells.emplace_back(1, workloads[victim]);
      for (std::size_t neighbour = 0; neighbour < workloads.size(); ++neighbour) {
        const auto found = slowdowns.find({victim, neighbour});
        row.push_back(found == slowdowns.end() ? "-" : fmt::format("{:.2f}", estimate(found->second).mean));
      }
    }
    text += format_table(cells, 1) + "\n";
  }
  return text + "Each cell is the slowdown of its row's workload beside its column's.\n";
}

}  // namespace

StudyResult run_pairs(Runner& runner, const Catalog& catalog, std::vector<std::string> workloads,
                      const std::vector<std::string>& overrides, const StudyOptions& options) {
  if (workloads.empty()) workloads = {"gemm", "spmv", "arithmetic", "bandwidth", "l2"};
  Node document = parse_document(kPairsScenario, "smlease pairs");
  for (const std::string& assignment : overrides) apply_override(document, assignment);
  std::vector<Node> values;
  values.reserve(workloads.size());
  for (const std::string& workload : workloads) values.push_back(workload_argument(workload));
  add_sweep(document, "a.workload", values);
  add_sweep(document, "b.workload", values);
  const Scenario scenario = parse_scenario(document, catalog);
  check_fits(scenario, runner.machine());

  // A run measures both tenants, so each pair is needed one way round only.
  const std::size_t n = workloads.size();
  Study study(runner, scenario, {{{"kind", "pairs"}}}, options,
              count_runs({scenario.points[0]}, runner.machine()) * n * (n + 1) / 2);
  Matrices matrices;
  for (std::size_t a = 0; a < n; ++a) {
    for (std::size_t b = a; b < n; ++b) {
      for (const Summary& row : study.measure(scenario.points[a * n + b])) {
        const auto cell = row.subject.tenant == "a" ? std::pair(a, b) : std::pair(b, a);
        matrices[row.subject.label][cell].push_back(row["slowdown"].mean);
      }
    }
  }
  return study.finish(format_matrices(matrices, workloads));
}

}  // namespace smlease::experiments
