#include <smlease/contexts/models/model_files.hpp>

#include <smlease/common/atomic_file.hpp>
#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <tuple>

namespace smlease {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr int kFormat = 1;
constexpr std::uintmax_t kLargestFile = 16U << 20U;
constexpr int kMostSms = 4096;
constexpr double kLeastSeconds = 1e-9;
constexpr double kMostSeconds = 1e6;
constexpr std::uint64_t kMostCount = std::uint64_t{1} << 60U;

auto identity(const Model& model) { return std::tie(model.codelet, model.kind, model.device, model.bytes); }

// With the format in the name, releases of different formats leave each other's files alone.
fs::path file_of(const std::string& folder, const std::string& codelet) {
  return fs::path(folder) / fmt::format("{:016x}.v{}.json", std::hash<std::string>{}(codelet), kFormat);
}

DeviceKind kind_named(const std::string& name) {
  for (const DeviceKind kind : {DeviceKind::cpu, DeviceKind::cuda, DeviceKind::opencl}) {
    if (to_string(kind) == name) return kind;
  }
  throw UsageError("no such kind of device");
}

/// Null if it is missing or damaged.
json read_json(const fs::path& path) {
  std::error_code missing;
  if (fs::file_size(path, missing) > kLargestFile) return {};
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  const std::string_view bytes = contents.view();
  json file = text::nested_too_deep(bytes) ? json() : json::parse(bytes, nullptr, false);
  return file.contains("format") ? std::move(file) : json();
}

template <class T>
T within(const json& value, T least, T most) {
  const auto number = value.get<double>();
  if (number < static_cast<double>(least) || number > static_cast<double>(most)) throw UsageError("out of range");
  return value.get<T>();
}

Model model_of(const json& entry, const std::string& codelet) {
  Model model{codelet, kind_named(entry.at("kind")), entry.at("device"),
              within<std::size_t>(entry.at("bytes"), 0, kMostCount)};
  for (const json& point : entry.at("measurements")) {
    model.measurements.push_back({within(point.at("sms"), 0, kMostSms),
                                  within(point.at("seconds"), kLeastSeconds, kMostSeconds),
                                  within<std::uint64_t>(point.at("runs"), 0, kMostCount)});
  }
  std::ranges::sort(model.measurements, {}, &Measurement::sms);
  if (std::ranges::adjacent_find(model.measurements, {}, &Measurement::sms) != model.measurements.end()) {
    throw UsageError("a size is given twice");
  }
  return model;
}

std::vector<Model> models_in(const json& file) try {
  if (file.is_null() || file.at("format") != kFormat) return {};
  std::vector<Model> models;
  for (const json& entry : file.at("models")) models.push_back(model_of(entry, file.at("codelet")));
  return models;
} catch (const std::exception&) {
  return {};
}

std::vector<Model> models_of(const json& file, const std::string& codelet) {
  std::vector<Model> models = models_in(file);
  std::erase_if(models, [&](const Model& model) { return model.codelet != codelet; });
  return models;
}

std::string to_text(const std::vector<Model>& models) {
  json entries = json::array();
  for (const Model& model : models) {
    json points = json::array();
    for (const Measurement& point : model.measurements) {
      points.push_back({{"sms", point.sms}, {"seconds", point.seconds}, {"runs", point.runs}});
    }
    entries.push_back(
        {{"kind", to_string(model.kind)}, {"device", model.device}, {"bytes", model.bytes}, {"measurements", points}});
  }
  const json file{{"format", kFormat}, {"codelet", models.front().codelet}, {"models", entries}};
  return file.dump(1, ' ', false, json::error_handler_t::replace);
}

void merge(Model& into, const Model& newer) {
  for (const Measurement& point : newer.measurements) {
    const auto old = std::ranges::find(into.measurements, point.sms, &Measurement::sms);
    if (old == into.measurements.end()) {
      into.measurements.push_back(point);
    } else {
      *old = {point.sms, point.seconds, old->runs + point.runs};
    }
  }
}

}  // namespace

std::vector<Model> detail::read_models(const std::string& folder, const std::string& codelet) {
  return models_of(read_json(file_of(folder, codelet)), codelet);
}

void detail::merge_models(const std::string& folder, const std::vector<Model>& models) {
  const fs::path path = file_of(folder, models.front().codelet);
  json file = read_json(path);
  if (file.is_object() && file["format"].is_number() && file["format"] > kFormat) return;
  std::vector<Model> all = models_of(file, models.front().codelet);
  for (const Model& model : models) {
    const auto old = std::ranges::find(all, identity(model), identity);
    if (old == all.end()) {
      all.push_back(model);
    } else {
      merge(*old, model);
    }
  }
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  try {
    AtomicFile(path).write(to_text(all)).write("\n").commit_without_sync();
  } catch (const Error&) {
    // Models are a cache, and the next run learns them again.
  }
}

std::string default_model_folder() {
  const auto variable = [](const char* name) {
    const char* const value = std::getenv(name);
    return std::string(value != nullptr ? value : "");
  };
  if (const std::string cache = variable("XDG_CACHE_HOME"); !cache.empty()) return cache + "/smlease/models";
  const std::string home = variable("HOME");
  return home.empty() ? "" : home + "/.cache/smlease/models";
}

std::vector<Model> load_models(const std::string& folder) {
  std::vector<Model> models;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
    if (entry.path().extension() == ".json")
      std::ranges::move(models_in(read_json(entry.path())), std::back_inserter(models));
  }
  std::ranges::sort(models, {}, identity);
  return models;
}

std::string list_models(const std::string& folder) {
  const std::vector<Model> models = load_models(folder);
  if (models.empty()) return fmt::format("There are no performance models in '{}'.\n", folder);
  constexpr const char* kRow = "{:<24} {:<7} {:<32} {:>12} {:>5} {:>12} {:>10}\n";
  std::string table = fmt::format(kRow, "codelet", "kind", "device", "bytes", "SMs", "time, us", "runs");
  for (const Model& model : models) {
    for (const Measurement& point : model.measurements) {
      table += fmt::format(kRow, text::printable(model.codelet), to_string(model.kind), text::printable(model.device),
                           model.bytes, point.sms > 0 ? std::to_string(point.sms) : "-",
                           fmt::format("{:.1f}", point.seconds * 1e6), point.runs);
    }
  }
  return table;
}

}  // namespace smlease
