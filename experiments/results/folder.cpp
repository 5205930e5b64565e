#include <smlease/experiments/results/folder.hpp>

#include <smlease/common/atomic_file.hpp>
#include <smlease/common/error.hpp>
#include <smlease/experiments/results/csv.hpp>
#include <smlease/experiments/results/records.hpp>

#include <dirent.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <set>

namespace smlease::experiments {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManifest = "points/experiment.json";
constexpr std::array kOutputs{"results.json", "summary.csv", "runs.csv", "requests.csv",
                              "report.html",  "trace.json",  "graph.dot"};

std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// Null if the file is missing, damaged or of another format.
Json load_json(const fs::path& path) try { return read_record(path); } catch (const UsageError&) {
  return {};
}

/// A line for each entry of a list: short enough to read, and to compare with diff.
std::string dump_by_lines(const Json& object) {
  std::string text = "{";
  for (const auto& item : object.items()) {
    text += fmt::format("{}\n\"{}\": ", text.size() > 1 ? "," : "", item.key());
    if (!item.value().is_array() || item.value().empty()) {
      text += dump(item.value());
      continue;
    }
    const char* before = "[";
    for (const Json& entry : item.value()) text += fmt::format("{}\n  {}", std::exchange(before, ","), dump(entry));
    text += "]";
  }
  return text + "\n}\n";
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

std::vector<fs::path> point_files(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(folder / "points", missing)) {
    const fs::path& file = entry.path();
    const bool numbered = file.stem().string().find_first_not_of("0123456789") == std::string::npos;
    if (numbered && (file.extension() == ".json" || file.extension() == ".csv")) files.push_back(file);
  }
  return files;
}

bool holds_results(const fs::path& folder) {
  return std::ranges::any_of(point_files(folder), [](const fs::path& file) { return file.extension() == ".json"; }) ||
         std::ranges::any_of(kOutputs, [&](const char* name) { return fs::exists(folder / name); });
}

fs::path default_path(std::string name, const Json& manifest, bool resume) {
  constexpr std::string_view kPunctuation = R"( !"#$%&'()*+,./:;<=>?@[\]^`{|}~)";
  std::ranges::replace_if(name, [&](char c) { return kPunctuation.find(c) != std::string_view::npos; }, '-');
  for (int number = 1;; ++number) {
    fs::path path = fs::path("results") / (number == 1 ? name : fmt::format("{}-{}", name, number));
    if (!holds_results(path)) return path;
    if (!resume) continue;
    if (!difference(manifest, load_json(path / kManifest)) && load_json(path / "results.json")["complete"] != true)
      return path;
  }
}

PointRows rows_and_notes(const Json& record) {
  PointRows point{.rows = rows_of(record)};
  for (const Json& skipped : record.at("not_run")) {
    point.notes.push_back(fmt::format("Not run: {}: {}", skipped.value("label", ""), skipped.value("reason", "")));
  }
  for (const Json& run : record.at("runs")) {
    for (const Json& tenant : run.at("tenants")) {
      if (!tenant.value("caveat", Json()).is_string()) continue;
      point.notes.push_back(fmt::format("Distorted: {} under {}: {}", tenant.value("name", ""), run.value("label", ""),
                                        tenant.value("caveat", "")));
    }
  }
  return point;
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
  [[nodiscard]] fs::path point_file(std::size_t index, std::string_view extension) const {
    return fs::path(path) / "points" / fmt::format("{}.{}", index, extension);
  }

  /// Null unless both of the point's files are whole.
  [[nodiscard]] Json point_record(std::size_t index) const try {
    std::error_code missing;
    Json record = load_json(point_file(index, "json"));
    if (record.at("request_bytes") != fs::file_size(point_file(index, "csv"), missing) || missing) return {};
    rows_and_notes(record);
    static_cast<void>(record.at("host").get<std::string>());
    return record.at("machine").is_object() ? record : Json();
  } catch (const Json::exception&) {
    return {};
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

  /// Removes what smlease wrote, and nothing else.
  void clear() const {
    for (const char* name : kOutputs) fs::remove(fs::path(path) / name);
    for (const fs::path& file : point_files(path)) fs::remove(file);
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
  state_->manifest = Json::parse(dump({{"format", kResultsFormat},
                                       {"study", record_of(study)},
                                       {"scenario", record_of(scenario.document)},
                                       {"input", input_stamps(scenario, options.plugins)},
                                       {"machine", machine != nullptr ? record_of(*machine) : Json::object()}}));
  state_->path =
      options.path.empty() ? default_path(scenario.name, state_->manifest, options.resume).string() : options.path;
  if (!options.guest) state_->lock();
  const bool afresh = !options.guest && (options.overwrite || !holds_results(state_->path));
  if (afresh) {
    state_->clear();
    state_->write(kManifest, dump(state_->manifest, 1));
  }
  state_->refuse_others(afresh || options.resume);
}

ResultFolder::~ResultFolder() = default;

const std::string& ResultFolder::path() const { return state_->path; }

std::optional<PointRows> ResultFolder::load(std::size_t index) const {
  const Json record = state_->point_record(index);
  return record.is_null() ? std::nullopt : std::optional(rows_and_notes(record));
}

PointRows ResultFolder::save(std::size_t index, const Point& point, const std::vector<RunResult>& runs,
                             const Machine& machine) {
  utsname system{};
  uname(&system);
  const fs::path csv = state_->point_file(index, "csv");
  AtomicFile requests(csv);
  requests.write(kRequestsHeader);
  write_requests(index, runs, [&](std::string_view line) { requests.write(line); });
  requests.commit();
  Json fields = record_of(index, point, runs);
  fields.update({{"host", system.nodename}, {"machine", record_of(machine)}, {"request_bytes", fs::file_size(csv)}});
  const std::string record = dump_by_lines(fields);
  AtomicFile(state_->point_file(index, "json")).write(record).commit();
  return rows_and_notes(Json::parse(record));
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
    Json record = state_->point_record(index);
    if (record.is_null()) continue;
    note_machine(results["machines"], record, index);
    for (const char* list : {"not_run", "runs"}) {
      for (Json& entry : record.at(list)) results[list].push_back(std::move(entry));
    }
    std::ifstream lines(state_->point_file(index, "csv"));
    lines.ignore(kRequestsHeader.size());
    for (std::string line; std::getline(lines, line);) requests.write(line).write("\n");
  }
  requests.commit();
  if (!results["machines"].empty()) results["machine"] = results["machines"][0]["machine"];

  const std::vector<Row> rows = rows_of(results);
  const std::vector<Summary> summaries = summarise(rows);
  for (const Summary& summary : summaries) results["summary"].push_back(record_of(summary));
  state_->write("runs.csv", runs_csv(rows));
  state_->write("summary.csv", summary_csv(summaries));
  state_->write("results.json", dump_by_lines(results));
  return results["machines"].size();
}

}  // namespace smlease::experiments
