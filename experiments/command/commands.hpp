#pragma once

#include <smlease/experiments/command/exit_status.hpp>
#include <smlease/experiments/studies/capacity.hpp>
#include <smlease/experiments/studies/tune.hpp>

#include <optional>
#include <string>
#include <vector>

namespace smlease::experiments {

/// Everything that the command line can say.
struct CommandLine {
  std::string file{};
  std::vector<std::string> operands{};  ///< Workloads, or results.
  std::vector<std::string> overrides{};
  FolderOptions folder{};
  TuneOptions tune{};
  CapacityOptions capacity{};
  std::vector<std::string> labels{};  ///< Two that are to be compared.
  std::optional<int> cpus{};
  std::optional<int> gpus{};
  std::optional<std::vector<std::string>> slurm{};  ///< Options for sbatch, if a sweep is to run there.
  std::optional<std::size_t> point{};               ///< The one point of a sweep that this process measures.
  int retries = 2;
  double threshold_percent = 2;
  bool no_report = false;
};

[[nodiscard]] Catalog catalog_for(const CommandLine& line);

/// It keeps no performance models, so that one experiment cannot colour the next.
[[nodiscard]] Runtime runtime_for(const CommandLine& line, const std::string& trace = {});

/// Draws the report and names what went wrong. Returns the exit status.
[[nodiscard]] int conclude(const CommandLine& line, const StudyResult& result);

// Each returns the exit status. Bad input is thrown as `UsageError` or `ResourceError`.
int info_command(const CommandLine& line);
int list_command(const CommandLine& line);
int models_command(const CommandLine& line);
int check_command(const CommandLine& line);
int run_command(const CommandLine& line);
int sweep_command(const CommandLine& line);
int scale_command(const CommandLine& line);
int pairs_command(const CommandLine& line);
int tune_command(const CommandLine& line);
int capacity_command(const CommandLine& line);
int compare_command(const CommandLine& line);
int report_command(const CommandLine& line);

}  // namespace smlease::experiments
