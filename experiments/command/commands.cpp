#include <smlease/experiments/command/commands.hpp>

#include <smlease/contexts/models/model.hpp>
#include <smlease/experiments/command/listings.hpp>
#include <smlease/experiments/command/report.hpp>
#include <smlease/experiments/input/overrides.hpp>
#include <smlease/experiments/results/records.hpp>
#include <smlease/experiments/run/fit.hpp>
#include <smlease/experiments/studies/compare.hpp>
#include <smlease/experiments/studies/pairs.hpp>
#include <smlease/experiments/studies/ready_made.hpp>
#include <smlease/experiments/studies/scale.hpp>
#include <smlease/smlease.hpp>

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <functional>

namespace smlease::experiments {
namespace {

namespace fs = std::filesystem;

/// Holds a trace until the study has chosen its folder.
class TraceFolder {
 public:
  TraceFolder() : path_(fs::temp_directory_path() / "smlease-trace-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw Error("cannot make a folder like " + path_);
  }
  TraceFolder(const TraceFolder&) = delete;
  TraceFolder& operator=(const TraceFolder&) = delete;
  ~TraceFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// Runs a study, and says what came of it.
int run_study(const CommandLine& line, const std::function<StudyResult(Runner&, const StudyOptions&)>& study) {
  const auto trace = line.folder.trace ? std::make_unique<TraceFolder>() : nullptr;
  StudyResult result;
  {
    Runner runner(runtime_for(line, trace ? trace->path() : ""));
    result = study(runner, {.folder = line.folder, .progress = stderr});
    fmt::print("\nOn {}\n\n{}\nResults: {}/results.json\n", machine_line(runner.machine()), result.text, result.folder);
  }
  if (trace && result.measured > 0) {
    fs::copy(trace->path(), result.folder, fs::copy_options::recursive | fs::copy_options::overwrite_existing);
    fmt::print("Trace:   {0}/trace.json, {0}/graph.dot\n", result.folder);
  }
  return conclude(line, result);
}

}  // namespace

Catalog catalog_for(const CommandLine& line) {
  Catalog catalog;
  for (const std::string& plugin : line.folder.plugins) catalog.load_plugin(plugin);
  return catalog;
}

Runtime runtime_for(const CommandLine& line, const std::string& trace) {
  return Runtime({.cpus = line.cpus, .gpus = line.gpus, .models = "", .trace = trace});
}

int conclude(const CommandLine& line, const StudyResult& result) {
  std::fflush(stdout);
  if (!line.no_report) {
    const auto problem = draw_report(result.folder);
    fmt::print("Report:  {}\n", problem ? "none; " + *problem : result.folder + "/report.html");
  }
  for (const std::string& fault : result.faults) fmt::print(stderr, "smlease: {}\n", fault);
  if (result.summaries.empty()) fmt::print(stderr, "smlease: this machine can run none of the sharing modes\n");
  return result.faults.empty() ? kDone : kFailed;
}

int info_command(const CommandLine& line) {
  fmt::print("{}", describe_machine(runtime_for(line).machine()));
  return kDone;
}

int list_command(const CommandLine& line) {
  fmt::print("{}", describe_catalog(catalog_for(line)));
  return kDone;
}

int models_command(const CommandLine& line) {
  fmt::print("{}", list_models(line.file.empty() ? default_model_folder() : line.file));
  return kDone;
}

int check_command(const CommandLine& line) {
  const Scenario scenario = read_scenario(line.file, catalog_for(line), line.overrides);
  const Machine machine = runtime_for(line).machine();
  check_fits(scenario, machine);
  fmt::print("{}", describe_plan(scenario, machine));
  return kDone;
}

int run_command(const CommandLine& line) {
  const Catalog catalog = catalog_for(line);
  if (!line.file.empty()) {
    const Scenario scenario = read_scenario(line.file, catalog, line.overrides);
    return run_study(line,
                     [&](Runner& runner, const auto& options) { return run_scenario(runner, scenario, options); });
  }
  return run_study(line, [&](Runner& runner, const StudyOptions& options) {
    Node document = builtin_scenario(runner.machine());
    for (const std::string& assignment : line.overrides) apply_override(document, assignment);
    return run_scenario(runner, parse_scenario(document, catalog), options);
  });
}

int scale_command(const CommandLine& line) {
  const Catalog catalog = catalog_for(line);
  return run_study(line, [&](Runner& runner, const StudyOptions& options) {
    return run_scale(runner, catalog, line.operands.at(0), line.overrides, options);
  });
}

int pairs_command(const CommandLine& line) {
  const Catalog catalog = catalog_for(line);
  return run_study(line, [&](Runner& runner, const StudyOptions& options) {
    return run_pairs(runner, catalog, line.operands, line.overrides, options);
  });
}

int tune_command(const CommandLine& line) {
  const Scenario scenario = read_scenario(line.file, catalog_for(line), line.overrides);
  return run_study(line,
                   [&](Runner& runner, const auto& options) { return run_tune(runner, scenario, line.tune, options); });
}

int capacity_command(const CommandLine& line) {
  const Scenario scenario = read_scenario(line.file, catalog_for(line), line.overrides);
  return run_study(line, [&](Runner& runner, const StudyOptions& options) {
    return run_capacity(runner, scenario, line.capacity, options);
  });
}

int compare_command(const CommandLine& line) {
  if (line.operands.size() != (line.labels.empty() ? 2 : 1)) {
    throw UsageError("compare takes two results, or one with --labels FIRST SECOND");
  }
  const double threshold = line.threshold_percent / 100;
  const std::vector<Summary> before = summarise(read_rows(line.operands.at(0)));
  fmt::print("{}", line.labels.empty() ? compare(before, summarise(read_rows(line.operands.at(1))), threshold)
                                       : compare_labels(before, line.labels[0], line.labels[1], threshold));
  return kDone;
}

int report_command(const CommandLine& line) {
  if (!fs::is_directory(line.file)) throw UsageError(line.file + ": is not a folder of results");
  static_cast<void>(read_rows(line.file));
  if (const auto problem = draw_report(line.file)) throw Error(*problem);
  fmt::print("Report: {}/report.html\n", line.file);
  return kDone;
}

}  // namespace smlease::experiments
