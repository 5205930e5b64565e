#include <smlease/common/process.hpp>
#include <smlease/partition/guard/nvcc_steps.hpp>

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <memory>
#include <set>
#include <sstream>
#include <system_error>

namespace smlease::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStepPrefix = "#$ ";
/// The one step that nvcc does itself. The name of the file follows.
constexpr std::string_view kDependencyStep = "-- Filter Dependencies -- > ";

/// Whether the step is the preprocessor or one of the two front ends.
bool leads_to_ptx(std::string_view step) {
  const std::string_view program = step.substr(0, step.find(' '));
  return program.find("cicc") != std::string_view::npos || program.find("cudafe++") != std::string_view::npos ||
         step.find(" -E ") != std::string_view::npos;
}

/// The files that the preprocessor names in lines such as `# 1 "file.h" 1 3`, where a 3 marks a system header.
std::set<std::string> sources_of(const fs::path& preprocessed, bool omits_system) {
  std::set<std::string> sources;
  std::ifstream lines(preprocessed);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("# 1 \"")) continue;
    std::istringstream words(line.substr(line.find('"')));
    std::string source;
    std::string flags;
    std::getline(words >> std::quoted(source), flags);
    if (!(omits_system && flags.find('3') != std::string::npos) && fs::is_regular_file(source)) sources.insert(source);
  }
  return sources;
}

std::string quoted_for_make(std::string_view path) {
  std::string quoted;
  for (const char letter : path) {
    if (letter == ' ' || letter == '#') quoted += '\\';
    quoted.append(letter == '$' ? 2 : 1, letter);
  }
  return quoted;
}

}  // namespace

NvccSteps::NvccSteps(std::vector<std::string> command, std::string object, const fs::path& folder)
    : command_(std::move(command)),
      object_(std::move(object)),
      folder_(folder),
      environment_{{"CCACHE_DISABLE", "1"}} {}

bool NvccSteps::list() {
  const fs::path listing = folder_ / "steps";
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(listing.c_str(), "we"), std::fclose);
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot write " + listing.string());
  ProcessOptions dry_run{command_, environment_, {{STDERR_FILENO, fileno(file.get())}}};
  dry_run.arguments.insert(dry_run.arguments.end(), {"--dryrun", "--keep", "--keep-dir", folder_});
  const bool listed = run_process(dry_run).code == 0;

  std::ifstream lines(listing);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(kStepPrefix)) {
      std::cerr << line << '\n';
      continue;
    }
    const std::string step = line.substr(kStepPrefix.size());
    if (const std::size_t end = step.find_first_of(" =\"/"); end != std::string::npos && step[end] == '=') {
      environment_[step.substr(0, end)] = step.substr(end + 1);
    } else {
      (leads_to_ptx(step) ? until_ptx_ : after_ptx_).push_back(step);
    }
  }
  return listed;
}

bool NvccSteps::make_ptx() {
  return list() && std::ranges::all_of(until_ptx_, [this](const std::string& step) { return run(step); });
}

bool NvccSteps::finish() {
  return std::ranges::all_of(after_ptx_, [this](const std::string& step) { return run(step); });
}

std::vector<fs::path> NvccSteps::files_ending(const char* extension) const {
  std::vector<fs::path> files;
  for (const fs::path& file : fs::directory_iterator(folder_)) {
    if (file.extension() == extension) files.push_back(file);
  }
  return files;
}

std::vector<fs::path> NvccSteps::ptx_files() const {
  return has_option("-ptx", "--ptx") ? std::vector<fs::path>{object_} : files_ending(".ptx");
}

// nvcc gives its steps to a shell too, and has quoted them for that.
bool NvccSteps::run(const std::string& step) const {
  if (step.starts_with(kDependencyStep)) return write_dependencies(step.substr(kDependencyStep.size()));
  const bool only_tidies = step.starts_with("rm ");
  return only_tidies || run_process({{"/bin/sh", "-c", step}, environment_}).code == 0;
}

bool NvccSteps::has_option(std::string_view brief, std::string_view whole) const {
  return std::ranges::any_of(command_, [&](const std::string& word) { return word == brief || word == whole; });
}

bool NvccSteps::write_dependencies(const std::string& file) const {
  const bool omits_system = has_option("-MMD", "--generate-nonsystem-dependencies-with-compile");
  std::set<std::string> sources;
  for (const fs::path& preprocessed : files_ending(".ii")) sources.merge(sources_of(preprocessed, omits_system));

  const auto option = std::ranges::find_if(
      command_, [](const std::string& word) { return word == "-MT" || word == "--dependency-target-name"; });
  std::ofstream rules(file);
  rules << (command_.end() - option >= 2 ? option[1] : quoted_for_make(object_)) << " :";
  for (const std::string& source : sources) rules << " \\\n    " << quoted_for_make(source);
  rules << '\n';
  if (has_option("-MP", "--generate-dependency-targets")) {
    for (const std::string& source : sources) rules << quoted_for_make(source) << ":\n";
  }
  if (!rules.flush()) throw std::system_error(errno, std::generic_category(), "cannot write " + file);
  return true;
}

}  // namespace smlease::detail
