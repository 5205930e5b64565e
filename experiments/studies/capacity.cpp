#include <smlease/experiments/studies/capacity.hpp>

#include <smlease/common/text.hpp>
#include <smlease/experiments/results/table.hpp>
#include <smlease/experiments/run/fit.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace smlease::experiments {
namespace {

// A load counts requests one at a time, so a tenant whose requests overlap can bear more than 1.
constexpr double kHighestLoad = 64;

std::size_t choose_tenant(const Trial& trial, const std::string& name, const Node& document) {
  const auto eligible = [](const Tenant& tenant) { return tenant.deadline_us && !tenant.arrivals.closed(); };
  if (name.empty()) {
    if (std::ranges::count_if(trial.tenants, eligible) != 1) {
      document.fail(
          "capacity needs one tenant with 'deadline_us' and open arrivals; of several, name one with --tenant");
    }
    return std::ranges::find_if(trial.tenants, eligible) - trial.tenants.begin();
  }
  const std::size_t index = tenant_index(trial, name, "--tenant");
  if (!eligible(trial.tenants[index])) trial.tenants[index].refuse("capacity needs 'deadline_us' and open arrivals");
  return index;
}

Point point_at_load(Trial trial, std::size_t tenant, double load, int repeats) {
  trial.tenants[tenant].arrivals.rate = 0;
  trial.tenants[tenant].arrivals.load = load;
  const Node value{Node::Kind::scalar, trial.tenants[tenant].name + ".arrivals.load", fmt::format("{}", load)};
  return {.values = {value}, .repeats = repeats, .trials = {std::move(trial)}};
}

}  // namespace

double highest_load(const std::function<bool(double)>& holds, double precision) {
  double low = 0;
  double high = 1;
  while (holds(high)) {
    if (high >= kHighestLoad) return high;
    low = std::exchange(high, 2 * high);
  }
  while (high - low > precision * std::max(1.0, low)) {
    const double middle = (low + high) / 2;
    (holds(middle) ? low : high) = middle;
  }
  return low;
}

StudyResult run_capacity(Runner& runner, const Scenario& scenario, const CapacityOptions& capacity,
                         const StudyOptions& options) {
  const Point& base = only_point(scenario, "capacity");
  for (const Trial& trial : base.trials) {
    const Tenant& tenant = trial.tenants[choose_tenant(trial, capacity.tenant, scenario.document)];
    if (tenant.arrivals.times && tenant.arrivals.load == 0)
      tenant.refuse("give its trace any 'load', for capacity to vary");
  }
  check_fits(scenario, runner.machine());
  const std::string& name =
      base.trials[0].tenants[choose_tenant(base.trials[0], capacity.tenant, scenario.document)].name;
  const Arguments settings{
      {{"kind", "capacity"}, {"tenant", name}, {"percent", capacity.percent}, {"precision", capacity.precision}}};
  const auto tries = static_cast<std::size_t>(1 + std::ceil(-std::log2(capacity.precision)));
  Study study(runner, scenario, settings, options, tries * count_runs({base}, runner.machine()));

  std::vector<Cells> cells{{"sharing", "highest load", "requests/s", "in time", "p99", "others vs alone"}};
  Arguments findings;
  bool too_few = false;
  for (const Trial& trial : base.trials) {
    const std::size_t tenant = choose_tenant(trial, capacity.tenant, scenario.document);
    if (count_runs({{.trials = {trial}}}, runner.machine()) == 0) {
      study.measure(point_at_load(trial, tenant, 1, base.repeats));  // Notes why it is not run.
      continue;
    }
    std::vector<Summary> best;
    const double load = highest_load(
        [&](double tried) {
          std::vector<Summary> tenants = study.measure(point_at_load(trial, tenant, tried, base.repeats));
          const bool holds =
              !tenants[tenant].saturated && 100 * tenants[tenant]["deadlines_met"].mean >= capacity.percent;
          if (holds) best = std::move(tenants);
          return holds;
        },
        capacity.precision);
    findings.values["load of " + trial.label] = load;
    if (best.empty()) {
      cells.push_back({trial.label, "none", "", "", "", ""});
      continue;
    }
    const Summary& row = best[tenant];
    const bool few = !enough_samples(row.fewest_samples, capacity.percent);
    too_few = too_few || few;
    const double others = row["stp"].mean - row["relative_throughput"].mean;
    cells.push_back({trial.label, fmt::format("{}{:.2f}", few ? "~" : "", load), format_number(row["throughput"].mean),
                     fmt::format("{:.1f}%", 100 * row["deadlines_met"].mean), format_latency(row, "p99_us"),
                     best.size() > 1 ? fmt::format("{:.2f}", others) : ""});
  }
  const std::string note = fmt::format(
      "\nEach is the highest load at which {:g}% of the requests of {} met its deadline.\n{}", capacity.percent,
      text::quote(name), too_few ? "~ marks a figure with too few requests to trust; set 'requests' higher.\n" : "");
  return study.finish(format_table(cells, 1) + note, findings);
}

}  // namespace smlease::experiments
