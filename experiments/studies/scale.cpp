#include <smlease/experiments/studies/scale.hpp>

#include <smlease/experiments/input/overrides.hpp>
#include <smlease/experiments/results/table.hpp>
#include <smlease/experiments/run/fit.hpp>
#include <smlease/experiments/run/placement.hpp>
#include <smlease/experiments/studies/ready_made.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

namespace smlease::experiments {
namespace {

constexpr const char* kScaleScenario = "{name: scale, seconds: 0.2, repeats: 3, sharing: fixed, tenants: [{name: a}]}";
constexpr double kKneeShare = 0.9;
constexpr int kSteps = 12;

/// Even steps up to `total`, and the powers of two below the first step.
std::set<int> even_sizes(int total) {
  std::set<int> sizes;
  for (int step = 1; step <= kSteps; ++step) sizes.insert((total * step + kSteps - 1) / kSteps);
  for (int size = 1, first = *sizes.begin(); size < first; size *= 2) sizes.insert(size);
  return sizes;
}

std::set<int> sm_sizes(const Tenant& tenant, const DeviceInfo& gpu) {
  if (!tenant.workload->library) return even_sizes(gpu.sm_count);
  std::set<int> sizes;
  for (const int groups : even_sizes(static_cast<int>(gpu.groups.size())))
    sizes.insert(gpu.groups[groups - 1].back() + 1);
  return sizes;
}

}  // namespace

std::size_t knee_of(std::span<const double> throughputs) {
  const double enough = kKneeShare * std::ranges::max(throughputs);
  return std::ranges::find_if(throughputs, [&](double value) { return value >= enough; }) - throughputs.begin();
}

StudyResult run_scale(Runner& runner, const Catalog& catalog, const std::string& workload,
                      const std::vector<std::string>& overrides, const StudyOptions& options) {
  const Machine& machine = runner.machine();
  Node document = parse_document(kScaleScenario, "smlease scale");
  set_field(document, "a.workload", workload_argument(workload));
  for (const std::string& assignment : overrides) apply_override(document, assignment);

  const std::vector<Trial> trials = parse_scenario(document, catalog).points[0].trials;
  if (trials.size() != 1 || trials[0].tenants.size() != 1) document.fail("it takes one tenant and one sharing mode");
  const Tenant& tenant = trials[0].tenants[0];
  const bool on_gpu = workload_options(tenant, machine).devices.cuda;
  std::vector<Node> sizes;
  for (const int size :
       on_gpu ? sm_sizes(tenant, machine.gpus[tenant.lease.gpu]) : even_sizes(static_cast<int>(machine.cores.size()))) {
    sizes.push_back({.kind = Node::Kind::scalar, .text = std::to_string(size), .place = document.place});
  }
  add_sweep(document, tenant.name + (on_gpu ? ".lease.sms" : ".lease.cpus"), std::move(sizes));
  const Scenario scenario = parse_scenario(document, catalog);
  check_fits(scenario, machine);
  if (const auto reason = place(trials[0], machine).not_run) document.fail(*reason);

  const std::string units = on_gpu ? "SMs" : "cores";
  const std::string granted = on_gpu ? "sms_granted" : "cpus_granted";
  Study study(runner, scenario, {{{"kind", "scale"}, {"units", units}}}, options, count_runs(scenario.points, machine));
  std::vector<double> throughputs;
  throughputs.reserve(scenario.points.size());
  for (const Point& point : scenario.points) throughputs.push_back(study.measure(point).at(0)["throughput"].mean);

  const std::size_t knee = knee_of(throughputs);
  std::vector<Cells> cells{{units, "time a request", "requests/s", "vs whole machine", "check", " "}};
  for (std::size_t i = 0; i < throughputs.size(); ++i) {
    const Summary& row = study.summaries()[i];
    cells.push_back({fmt::format("{:.0f}", row[granted].mean), format_time(1e6 / throughputs[i]),
                     format_number(throughputs[i]), format_ratio(row["relative_throughput"]),
                     row.verified ? "ok" : "WRONG", i == knee ? "<- knee" : ""});
  }
  const std::string note = "\nThe knee is the smallest lease that reaches 90% of the best throughput.\n";
  return study.finish(format_table(cells, 0) + note, {{{"knee", study.summaries()[knee][granted].mean}}});
}

}  // namespace smlease::experiments
