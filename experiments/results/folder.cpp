#include <smlease/experiments/results/folder.hpp>

#include <smlease/common/atomic_file.hpp>
#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>
#include <smlease/experiments/results/csv.hpp>
#include <smlease/experiments/results/own_files.hpp>
#include <smlease/experiments/results/point_files.hpp>

#include <dirent.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

namespace smlease::experiments {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManifest = "points/experiment.json";
constexpr std::array kDataFiles{"results.json", "summary.csv", "runs.csv", "requests.csv"};

/// Null if the file is missing, damaged or of another format.
Json load_json(const fs::path& path) try {
  return is_own_file(path) ? read_record(path) : Json();
} catch (const UsageError&) {
  return {};
}

/// Changes when a file that the experiment reads does.
Json input_stamps(const Scenario& scenario, const std::vector<std::string>& plugins) {
  std::set<std::string> files(plugins.begin(), plugins.end());
  for (const Point& point : scenario.points) {
    for (const Trial& trial : point.trials) {
      for (const Tenant& tenant : trial.tenants) files.insert(tenant.files.begin(), tenant.files.end());
    }
  }
  Json stamps = Json::object();
  for (const std::string& file : files) {
    std::error_code missing;
    stamps[fs::weakly_canonical(file).string()] = {fs::file_size(file, missing),
                                                   fs::last_write_time(file, missing).time_since_epoch().count()};
  }
  return stamps;
}

/// The first field in which two manifests differ, if any. The size of the memory changes a little with each boot.
std::optional<std::string> difference(Json ours, Json earlier) {
  if (!earlier["machine"].is_object()) return "format";
  earlier["machine"]["memory_bytes"] = ours["machine"]["memory_bytes"];
  for (const auto& item : ours.items()) {
    if (earlier[item.key()] != item.value()) return item.key();
  }
  return std::nullopt;
}

bool holds_results(const fs::path& folder) {
  // A point's requests are written before its record, and are nothing without it.
  return std::ranges::any_of(own_files(folder), [&](const fs::path& file) {
    const bool requests = file.parent_path() == folder / "points" && file.extension() == ".csv";
    return !requests && file.extension() != ".log" && !AtomicFile::is_draft(file.string());
  });
}

/// A file of somebody else's that the experiment would replace.
std::optional<fs::path> file_in_the_way(const fs::path& folder, const FolderOptions& options, std::size_t points) {
  std::vector<fs::path> files{folder / kManifest};
  for (const char* name : kDataFiles) files.push_back(folder / name);
  if (options.trace) files.insert(files.end(), {folder / "trace.json", folder / "graph.dot"});
  // Beside a manifest, such files are damaged points.
  if (is_own_file(folder / kManifest)) points = 0;
  for (std::size_t index = 0; index < points; ++index) {
    const PointFiles point(folder, index, "");
    files.insert(files.end(), {point.record_path(), point.requests_path()});
  }
  const auto found = std::ranges::find_if(files, is_foreign_file);
  return found == files.end() ? std::nullopt : std::optional(*found);
}

fs::path default_path(const Scenario& scenario, const Json& manifest, const FolderOptions& options) {
  const std::string name = text::file_name(scenario.name);
  for (int number = 1;; ++number) {
    fs::path path = fs::path("results") / (number == 1 ? name : fmt::format("{}-{}", name, number));
    if (file_in_the_way(path, options, scenario.points.size())) continue;
    if (!holds_results(path)) return path;
    if (!options.resume) continue;
    if (!difference(manifest, load_json(path / kManifest)) && load_json(path / "results.json")["complete"] != true)
      return path;
  }
}

/// Adds a point's machine to a list of the kinds of machine, each with its hosts and points.
void note_machine(Json& machines, const Json& point, std::size_t index) {
  const Json own{{"machine", point.at("machine")}};
  auto kind =
      std::find_if(machines.begin(), machines.end(), [&](const Json& known) { return !difference(own, known); });
  if (kind == machines.end()) kind = machines.insert(kind, own);
  Json& hosts = (*kind)["hosts"];
  if (std::count(hosts.begin(), hosts.end(), point.at("host")) == 0) hosts.push_back(point.at("host"));
  (*kind)["points"].push_back(index);
}

}  // namespace

struct ResultFolder::State {
  [[nodiscard]] PointFiles point(std::size_t index) const {
    return {path, index, to_text(Json::array({manifest.at("study"), manifest.at("scenario")}))};
  }

  void write(const char* name, std::string_view text) const { AtomicFile(fs::path(path) / name).write(text).commit(); }

  void lock() {
    std::error_code error;
    fs::create_directories(fs::path(path) / "points", error);
    if (error) throw UsageError(fmt::format("{}: cannot make the folder: {}", path, error.message()));
    directory.reset(opendir(path.c_str()));
    // Some network file systems have no locks. Only a lock that is held is a reason to stop.
    if (directory && flock(dirfd(directory.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      throw UsageError(fmt::format("{}: another smlease is writing there", path));
    }
  }

  void refuse_others(bool resume) const {
    const auto field = difference(manifest, load_json(fs::path(path) / kManifest));
    if (!field && resume) return;
    throw UsageError(fmt::format("{}: holds earlier results{}; choose another --out, or discard them with --overwrite",
                                 path, !field || field == "format" ? "" : " with a different " + *field));
  }

  Json manifest{};
  std::string path{};
  std::unique_ptr<DIR, int (*)(DIR*)> directory{nullptr, closedir};
};

ResultFolder::ResultFolder(const FolderOptions& options, const Scenario& scenario, const Arguments& study,
                           const Machine* machine)
    : state_(std::make_unique<State>()) {
  // Through text, so that it compares equal to itself when it is read back.
  state_->manifest = Json::parse(to_text({{"format", kResultsFormat},
                                          {"study", record_of(study)},
                                          {"scenario", record_of(scenario.document)},
                                          {"input", input_stamps(scenario, options.plugins)},
                                          {"machine", machine != nullptr ? record_of(*machine) : Json::object()}}));
  state_->path = options.path.empty() ? default_path(scenario, state_->manifest, options).string() : options.path;
  if (const auto file = file_in_the_way(state_->path, options, scenario.points.size())) {
    throw UsageError(fmt::format(
        "{}: smlease did not write this file and would replace it; move it, or choose another --out", file->string()));
  }
  if (!options.guest) state_->lock();
  const bool afresh = !options.guest && (options.overwrite || !holds_results(state_->path));
  if (afresh) {
    for (const fs::path& file : own_files(state_->path)) fs::remove(file);
    state_->write(kManifest, to_lines(state_->manifest));
  }
  state_->refuse_others(afresh || options.resume);
}

ResultFolder::~ResultFolder() = default;

const std::string& ResultFolder::path() const { return state_->path; }

std::optional<PointRows> ResultFolder::load(std::size_t index) const {
  const Json record = state_->point(index).load();
  return record.is_null() ? std::nullopt : std::optional(point_rows_of(record));
}

std::optional<std::string> ResultFolder::damage(std::size_t index) const {
  const PointFiles point = state_->point(index);
  if (!fs::exists(point.record_path()) || !point.load().is_null()) return std::nullopt;
  return fmt::format("Point {} was damaged in {}/points, and is measured again", index, path());
}

PointRows ResultFolder::save(std::size_t index, const Point& point, const std::vector<RunResult>& runs,
                             const Machine& machine) try {
  utsname system{};
  uname(&system);
  Json record = record_of(index, point, runs);
  record.update({{"host", system.nodename}, {"machine", record_of(machine)}});
  state_->point(index).save(record, runs);
  return point_rows_of(Json::parse(to_text(record)));
} catch (const Error& error) {
  throw Error(fmt::format("{}; the same command goes on from the points that are finished", error.what()));
}

std::size_t ResultFolder::gather(std::size_t points, bool complete, const Arguments& findings) {
  Json results = state_->manifest;
  results.erase("input");
  results["study"].update(record_of(findings));
  results["complete"] = complete;
  for (const char* list : {"machines", "summary", "not_run", "runs"}) results[list] = Json::array();

  AtomicFile requests(fs::path(path()) / "requests.csv");
  requests.write(kRequestsHeader);
  for (std::size_t index = 0; index < points; ++index) {
    const PointFiles point = state_->point(index);
    Json record = point.load();
    if (record.is_null() && complete) {
      throw Error(
          fmt::format("{} was damaged meanwhile; the same command measures it again", point.record_path().string()));
    }
    if (record.is_null()) continue;
    note_machine(results["machines"], record, index);
    for (const char* list : {"not_run", "runs"}) {
      for (Json& entry : record.at(list)) results[list].push_back(std::move(entry));
    }
    point.copy_requests_to(requests);
  }
  requests.commit();
  if (!results["machines"].empty()) results["machine"] = results["machines"][0]["machine"];

  const std::vector<Row> rows = rows_of(results);
  const std::vector<Summary> summaries = summarise(rows);
  for (const Summary& summary : summaries) results["summary"].push_back(record_of(summary));
  state_->write("runs.csv", runs_csv(rows));
  state_->write("summary.csv", summary_csv(summaries));
  state_->write("results.json", to_lines(results));
  return results["machines"].size();
}

}  // namespace smlease::experiments
