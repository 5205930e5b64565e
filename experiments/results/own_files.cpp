#include <smlease/experiments/results/own_files.hpp>

#include <smlease/common/atomic_file.hpp>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

namespace smlease::experiments {
namespace {

namespace fs = std::filesystem;

constexpr std::array kOwnNames{"results.json", "summary.csv", "runs.csv", "requests.csv",
                               "report.html",  "trace.json",  "graph.dot"};

/// Without white space and digits, so that they hold for every format.
constexpr auto kBeginnings = std::to_array<std::string_view>({
    R"({"format":,"study":{")",
    R"({"format":,"runs":[)",
    R"({"otherData":{"format":,"truncated":)",
    "format,point_index,",
    "#smleaselogoftenant",
    "//smleasetaskgraph,format",
    R"(<!doctypehtml><htmllang="en"><metacharset="utf-"><metaname="viewport"content="width=device-width">)"
    R"(<metahttp-equiv="Content-Security-Policy")",
});

std::string contents_of(const fs::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file).rdbuf();
  return std::move(bytes).str();
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::error_code missing;
  return {fs::directory_iterator(folder, missing), {}};
}

/// Those that the folder's report links to. python/smlease/report/files.py has the same rule.
void add_figures(const fs::path& folder, std::vector<fs::path>& files) {
  if (!is_own_file(folder / "report.html")) return;
  const std::string report = contents_of(folder / "report.html");
  for (const fs::path& file : files_in(folder / "figures")) {
    const bool linked = report.find("href=\"figures/" + file.filename().string() + '"') != std::string::npos;
    if (linked && contents_of(file).find("Matplotlib") != std::string::npos) files.push_back(file);
  }
}

}  // namespace

bool is_own_file(const fs::path& file) {
  std::error_code missing;
  if (!fs::is_regular_file(file, missing)) return false;
  std::string start(256, '\0');
  std::ifstream(file).read(start.data(), std::ssize(start));
  std::erase_if(start, [](char letter) { return letter <= ' ' || (letter >= '0' && letter <= '9'); });
  return std::ranges::any_of(kBeginnings, [&](std::string_view beginning) { return start.starts_with(beginning); });
}

bool is_foreign_file(const fs::path& file) {
  std::error_code error;
  return fs::exists(fs::symlink_status(file, error)) && !is_own_file(file) && fs::file_size(file, error) != 0;
}

std::vector<fs::path> own_files(const fs::path& folder) {
  std::vector<fs::path> files;
  add_figures(folder, files);
  for (const fs::path& file : files_in(folder)) {
    const std::string name = file.filename();
    const bool output = std::ranges::find(kOwnNames, name) != kOwnNames.end();
    if ((output && is_own_file(file)) || AtomicFile::is_draft(name)) files.push_back(file);
  }
  for (const fs::path& file : files_in(folder / "points")) {
    const bool numbered = file.stem().string().find_first_not_of("0123456789") == std::string::npos;
    const bool point = numbered && (file.extension() == ".json" || file.extension() == ".csv");
    if ((point && is_own_file(file)) || AtomicFile::is_draft(file.string())) files.push_back(file);
  }
  for (const fs::path& file : files_in(folder / "logs")) {
    if (file.extension() == ".log" && is_own_file(file)) files.push_back(file);
  }
  return files;
}

}  // namespace smlease::experiments
