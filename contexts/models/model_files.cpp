#include <smlease/contexts/models/model_files.hpp>

#include <smlease/common/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <tuple>

namespace smlease {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr int kFormat = 1;
constexpr std::uintmax_t kLargestFile = 16U << 20U;
constexpr int kMostSms = 4096;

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

std::vector<Model> read_file(const fs::path& path) try {
  std::error_code missing;
  if (fs::file_size(path, missing) > kLargestFile) return {};
  const json file = json::parse(std::ifstream(path));
  if (file.at("format") != kFormat) return {};
  std::vector<Model> models;
  for (const json& entry : file.at("models")) {
    std::vector<Measurement> points;
    for (const json& point : entry.at("measurements")) {
      points.push_back({point.at("sms"), point.at("seconds"), point.at("runs")});
      if (points.back().sms > kMostSms) return {};
    }
    models.push_back({file.at("codelet"), kind_named(entry.at("kind")), entry.at("device"), entry.at("bytes"),
                      ScalingCurve(std::move(points)).measurements()});
  }
  return models;
} catch (const std::exception&) {
  return {};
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

std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == '\x7f'; }, '?');
  return text;
}

}  // namespace

std::vector<Model> detail::read_models(const std::string& folder, const std::string& codelet) {
  std::vector<Model> models = read_file(file_of(folder, codelet));
  std::erase_if(models, [&](const Model& model) { return model.codelet != codelet; });
  return models;
}

void detail::merge_models(const std::string& folder, const std::vector<Model>& models) {
  std::vector<Model> all = read_models(folder, models.front().codelet);
  for (const Model& model : models) {
    const auto old = std::ranges::find(all, identity(model), identity);
    if (old == all.end()) {
      all.push_back(model);
    } else {
      merge(*old, model);
    }
  }
  const fs::path path = file_of(folder, models.front().codelet);
  const fs::path draft = fmt::format("{}.{:08x}.tmp", path.string(), std::random_device()());
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  std::ofstream stream(draft);
  stream << to_text(all) << '\n';
  stream.close();
  if (stream) fs::rename(draft, path, ignored);
  fs::remove(draft, ignored);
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
    if (entry.path().extension() == ".json") std::ranges::move(read_file(entry.path()), std::back_inserter(models));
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
      table += fmt::format(kRow, printable(model.codelet), to_string(model.kind), printable(model.device), model.bytes,
                           point.sms > 0 ? std::to_string(point.sms) : "-", fmt::format("{:.1f}", point.seconds * 1e6),
                           point.runs);
    }
  }
  return table;
}

}  // namespace smlease
