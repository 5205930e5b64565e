#include <smlease/contexts/models/timings.hpp>

#include <smlease/common/quantile.hpp>
#include <smlease/contexts/models/model_files.hpp>

#include <algorithm>
#include <bit>
#include <cmath>

namespace smlease::detail {
namespace {

// On a device, a first run pays for loading code. On a core it may be too slow to try again, so it has to count.
constexpr std::uint64_t kFewest = 3;

// A curve is fitted again when its measurements have been off by this much, this often.
constexpr double kDrift = 0.03;
constexpr unsigned kMostStrays = 8;

constexpr double kShortest = 1e-9;

}  // namespace

Timings::Timings(const Machine& machine, std::string folder)
    : folder_(std::move(folder)), processors_{{DeviceKind::cpu, machine.cpu_name}}, twins_{0} {
  add_processors(machine.gpus);
  add_processors(machine.opencl);
}

void Timings::add_processors(const std::vector<DeviceInfo>& devices) {
  if (devices.empty()) return;
  std::vector<std::unique_lock<std::mutex>> locks;
  locks.reserve(shards_.size());
  for (Shard& shard : shards_) locks.emplace_back(shard.mutex);
  const std::size_t first = processors_.size();
  for (const DeviceInfo& device : devices) {
    twins_.push_back(position_of(processors_.emplace_back(device.kind, device.name)));
  }
  for (Shard& shard : shards_) {
    for (auto& [hash, history] : shard.histories) load(history, first);
  }
}

Timings::~Timings() {
  if (folder_.empty()) return;
  for (const Shard& shard : shards_) {
    for (const auto& [hash, history] : shard.histories) save(history);
  }
}

std::size_t Timings::size_class(std::size_t bytes) {
  return bytes & ~(std::max<std::size_t>(1, std::bit_floor(bytes) / 16) - 1);
}

void Timings::observe(const Case& what, int sms, double seconds) {
  Shard& shard = shard_of(what.codelet.name_hash);
  const std::unique_lock lock(shard.mutex, std::try_to_lock);
  if (!lock) return;  // Where workers meet, samples are plenty.
  Series& series = series_of(history_of(shard, what.codelet), what.memory, what.bytes);
  Samples& samples = series.by_sms[sms];
  samples.recent[samples.count++ % samples.recent.size()] = std::max(seconds, kShortest);
  if (samples.count < kFewest && what.memory != MemoryId::host) return;

  auto recent = samples.recent;
  samples.typical = quantile_in_place(std::span(recent).first(std::min(samples.count, recent.size())), 0.5);
  if (std::abs(samples.typical - samples.fitted) > kDrift * samples.fitted) ++series.strays;
  if (samples.fitted == 0 || series.strays >= kMostStrays) series.curve.reset();
}

std::optional<double> Timings::expect(const Case& what, int sms) const {
  Shard& shard = shard_of(what.codelet.name_hash);
  const std::scoped_lock lock(shard.mutex);
  Series& series = series_of(history_of(shard, what.codelet), what.memory, what.bytes);
  const auto measured = series.by_sms.find(sms);
  if (measured != series.by_sms.end() && measured->second.typical > 0) return measured->second.typical;
  const auto& curve = series.fit();
  return curve ? std::optional(curve->seconds(sms)) : std::nullopt;
}

std::shared_ptr<const ScalingCurve> Timings::curve(std::size_t name_hash, MemoryId memory, std::size_t bytes) const {
  Shard& shard = shard_of(name_hash);
  const std::scoped_lock lock(shard.mutex);
  const auto history = shard.histories.find(name_hash);
  return history == shard.histories.end() ? nullptr : series_of(history->second, memory, bytes).fit();
}

const std::shared_ptr<const ScalingCurve>& Timings::Series::fit() {
  if (curve) return curve;
  std::vector<Measurement> points;
  for (auto& [sms, samples] : by_sms) {
    samples.fitted = samples.typical;
    if (samples.typical > 0) points.push_back({sms, samples.typical, samples.count});
  }
  strays = 0;
  if (!points.empty()) curve = std::make_shared<const ScalingCurve>(std::move(points));
  return curve;
}

std::size_t Timings::position_of(const Processor& processor) const {
  return static_cast<std::size_t>(std::ranges::find(processors_, processor) - processors_.begin());
}

Timings::Series& Timings::series_of(History& history, MemoryId memory, std::size_t bytes) const {
  return history.series[{twins_[static_cast<std::size_t>(memory)], size_class(bytes)}];
}

Timings::History& Timings::history_of(Shard& shard, const CodeletState& codelet) const {
  const auto [entry, is_new] = shard.histories.try_emplace(codelet.name_hash);
  History& history = entry->second;
  if (!is_new) return history;
  history.codelet = codelet.name;
  load(history, 0);
  return history;
}

void Timings::load(History& history, std::size_t first_processor) const {
  if (folder_.empty()) return;
  for (const Model& model : read_models(folder_, history.codelet)) {
    const std::size_t processor = position_of({model.kind, model.device});
    if (processor < first_processor || processor == processors_.size()) continue;
    Series& series = history.series[{processor, model.bytes}];
    for (const Measurement& point : model.measurements) series.by_sms[point.sms].typical = point.seconds;
  }
}

void Timings::save(const History& history) const {
  std::vector<Model> models;
  for (const auto& [key, series] : history.series) {
    std::vector<Measurement> points;
    for (const auto& [sms, samples] : series.by_sms) {
      const bool learned = samples.count >= kFewest || (samples.count > 0 && key.first == 0);
      if (learned) points.push_back({sms, samples.typical, samples.count});
    }
    if (points.empty()) continue;
    const auto& [kind, device] = processors_[key.first];
    models.push_back({history.codelet, kind, device, key.second, std::move(points)});
  }
  if (!models.empty()) merge_models(folder_, models);
}

}  // namespace smlease::detail
