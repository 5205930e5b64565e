// Each point of a sweep is measured by a process of its own, which saves it in the sweep's folder. So a point that
// brings its process down loses no other, and its runs alone are from the machine that it ran on.
#include <smlease/common/process.hpp>
#include <smlease/experiments/command/commands.hpp>
#include <smlease/experiments/command/processes.hpp>
#include <smlease/experiments/results/table.hpp>
#include <smlease/experiments/run/fit.hpp>
#include <smlease/smlease.hpp>

#include <fmt/format.h>

#include <vector>

namespace smlease::experiments {
namespace {

ResultFolder open_folder(const CommandLine& line, const Scenario& scenario) {
  FolderOptions options = line.folder;
  options.guest = line.point.has_value();
  return {options, scenario, {{{"kind", "run"}}}, nullptr};
}

int measure_point(const CommandLine& line, const Scenario& scenario, std::size_t index) {
  if (index >= scenario.points.size()) throw UsageError(fmt::format("the sweep has no point {}", index));
  ResultFolder folder = open_folder(line, scenario);
  if (folder.load(index)) return kDone;
  const Point& point = scenario.points[index];
  Runner runner(runtime_for(line));
  runner.program_defaults().log_folder = folder.log_folder();
  check_fits({.points = {point}}, runner.machine());
  folder.save(index, point, runner.run(point), runner.machine());
  return kDone;
}

class Sweep {
 public:
  Sweep(const CommandLine& line, const Scenario& scenario)
      : line_(line), scenario_(scenario), folder_(open_folder(line, scenario)) {}

  int run() {
    std::vector<std::size_t> open = missing_points();
    const std::size_t resumed = scenario_.points.size() - open.size();
    for (const std::size_t index : open) {
      if (const auto damage = folder_.damage(index)) fmt::print(stderr, "smlease: {}\n", *damage);
    }
    for (int attempt = 0; attempt <= line_.retries && !open.empty(); ++attempt) {
      if (attempt > 0) fmt::print(stderr, "smlease: trying again: {}\n", name_of(open));
      const int status = line_.slurm ? measure_on_slurm(open, *line_.slurm) : measure_here(open);
      if (status != kDone) return status;
      open = missing_points();
    }
    if (open.size() == scenario_.points.size()) throw Error(failure_of(open));
    StudyResult result = merge(open.empty(), resumed);
    if (!open.empty()) result.faults.push_back(failure_of(open));
    fmt::print("\n{}\nResults: {}/results.json\n", result.text, result.folder);
    return conclude(line_, result);
  }

 private:
  [[nodiscard]] std::vector<std::size_t> missing_points() const {
    std::vector<std::size_t> missing;
    for (std::size_t index = 0; index < scenario_.points.size(); ++index) {
      if (!folder_.load(index)) missing.push_back(index);
    }
    return missing;
  }

  [[nodiscard]] static std::string name_of(const std::vector<std::size_t>& points) {
    return fmt::format("{} {}", points.size() == 1 ? "point" : "points", fmt::join(points, ", "));
  }

  [[nodiscard]] std::string failure_of(const std::vector<std::size_t>& points) const {
    return fmt::format("{} failed, and the same command tries again{}", name_of(points),
                       line_.slurm ? fmt::format("; the jobs' logs are in {}/slurm", folder_.path()) : "");
  }

  /// Measures the point whose number is put after it.
  [[nodiscard]] std::vector<std::string> point_command() const {
    const std::string file = line_.file.starts_with('-') ? "./" + line_.file : line_.file;
    std::vector<std::string> command{own_program(), "sweep", file, "--out=" + folder_.path()};
    for (const std::string& plugin : line_.folder.plugins) command.push_back("--plugin=" + plugin);
    for (const std::string& assignment : line_.overrides) command.push_back("--set=" + assignment);
    add_machine_options(command);
    command.emplace_back("--point");
    return command;
  }

  void add_machine_options(std::vector<std::string>& command) const {
    if (line_.cpus) command.push_back(fmt::format("--cpus={}", *line_.cpus));
    if (line_.gpus) command.push_back(fmt::format("--gpus={}", *line_.gpus));
  }

  [[nodiscard]] int measure_here(const std::vector<std::size_t>& points) const {
    Progress progress(stderr, points.size());
    for (const std::size_t index : points) {
      progress.start(fmt::format("point {} {}", index, scenario_.points[index].to_string()));
      std::vector<std::string> command = point_command();
      command.push_back(std::to_string(index));
      if (run_process({.arguments = command}).code == kBadInput) return kBadInput;
    }
    return kDone;
  }

  [[nodiscard]] int measure_on_slurm(const std::vector<std::size_t>& points,
                                     const std::vector<std::string>& settings) const {
    std::vector<std::string> arguments{"--folder=" + folder_.path()};
    for (const std::size_t index : points) arguments.push_back(fmt::format("--point={}", index));
    for (const std::string& setting : settings) {
      if (!setting.empty()) arguments.push_back("--sbatch=" + setting);
    }
    add_machine_options(arguments);
    arguments.emplace_back("--");
    std::ranges::copy(point_command(), std::back_inserter(arguments));
    const auto status = run_python("smlease.slurm", "submitit", arguments);
    if (!status) throw UsageError("--slurm needs a Python with submitit: `pip install submitit`");
    return *status == kDone || *status == kBadInput ? *status : kFailed;
  }

  StudyResult merge(bool complete, std::size_t resumed) {
    Digest digest(folder_.path(), scenario_);
    for (std::size_t index = 0; index < scenario_.points.size(); ++index) {
      if (const auto point = folder_.load(index)) digest.add(*point);
    }
    StudyResult result = digest.finish(comparison_table(digest.summaries()), resumed);
    if (const std::size_t kinds = folder_.gather(scenario_.points.size(), complete); kinds > 1) {
      result.text +=
          fmt::format("{} different machines measured the points; `machines` in results.json lists them.\n", kinds);
    }
    return result;
  }

  const CommandLine& line_;
  const Scenario& scenario_;
  ResultFolder folder_;
};

}  // namespace

int sweep_command(const CommandLine& line) {
  const Scenario scenario = read_scenario(line.file, catalog_for(line), line.overrides);
  if (line.point) return measure_point(line, scenario, *line.point);
  if (!line.slurm) check_fits(scenario, runtime_for(line).machine());
  return Sweep(line, scenario).run();
}

}  // namespace smlease::experiments
