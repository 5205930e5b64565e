#include <smlease/contexts/models/scaling_curve.hpp>

#include <smlease/common/error.hpp>

#include <Eigen/Core>
#include <Eigen/LU>

#include <algorithm>
#include <cmath>
#include <utility>

namespace smlease {
namespace {

constexpr double kLaunchSeconds = 4e-6;

// Beyond this many waves, the last one's being partial hardly shows.
constexpr int kMostWaves = 4;

// A shape with one more parameter must explain more than noise would, and far better than the simpler one.
constexpr double kNoise = 0.02 * 0.02;
constexpr double kKneeMargin = 2;
constexpr double kWaveMargin = 9;

double size_of(int sms) { return std::max(sms, 1); }

}  // namespace

double ScalingCurve::Shape::share(int sms) const {
  const double size = size_of(sms);
  if (wave > 0) return std::ceil(wave / size) / wave;
  if (knee == 0) return 1 / size;
  const double ratio = size / knee;
  return std::sqrt(std::sqrt(1 + ratio * ratio * ratio * ratio)) / size;
}

ScalingCurve::ScalingCurve(std::vector<Measurement> measurements) : measurements_(std::move(measurements)) {
  std::ranges::sort(measurements_, {}, &Measurement::sms);
  const auto valid = [](const Measurement& m) { return m.sms >= 0 && m.seconds > 0 && std::isfinite(m.seconds); };
  if (measurements_.empty() || !std::ranges::all_of(measurements_, valid) ||
      std::ranges::adjacent_find(measurements_, {}, &Measurement::sms) != measurements_.end()) {
    throw UsageError("a scaling curve needs positive times, at one or more different sizes");
  }
  const Measurement& first = measurements_.front();
  if (measurements_.size() == 1) {
    shape_.floor = std::min(first.seconds, kLaunchSeconds);
    shape_.work = (first.seconds - shape_.floor) * size_of(first.sms);
    return;
  }

  double to_beat = fit(shape_);
  if (to_beat < kNoise || measurements_.size() < 3) return;
  const double smooth = to_beat;
  const auto consider = [&](Shape shape, double margin) {
    const double error = fit(shape);
    if (error * margin >= smooth || error >= to_beat) return;
    to_beat = error;
    shape_ = shape;
  };
  const int largest = measurements_.back().sms;
  for (int knee = std::max(first.sms, 1); knee <= 2 * largest; knee += 1 + knee / 16) {
    consider({.knee = static_cast<double>(knee)}, kKneeMargin);
  }
  if (to_beat < kNoise || measurements_.size() < 4) return;
  for (int wave = kMostWaves * largest; wave > 0; --wave) consider({.wave = wave}, kWaveMargin);
}

// Least squares on relative errors, with neither coefficient negative.
double ScalingCurve::fit(Shape& shape) const {
  Eigen::Matrix2d normal = Eigen::Matrix2d::Zero();
  Eigen::Vector2d right = Eigen::Vector2d::Zero();
  const double unit = measurements_.front().seconds;
  for (const Measurement& point : measurements_) {
    const Eigen::Vector2d row = Eigen::Vector2d(1, shape.share(point.sms)) * unit / point.seconds;
    normal += row * row.transpose();
    right += row;
  }
  Eigen::Vector2d best(right(0) / normal(0, 0), 0);
  if (normal.determinant() > 1e-9 * normal(0, 0) * normal(1, 1)) {
    const Eigen::Vector2d free = normal.inverse() * right;
    if (free(1) > 0) best = free(0) >= 0 ? free : Eigen::Vector2d(0, right(1) / normal(1, 1));
  }
  shape.floor = best(0) * unit;
  shape.work = best(1) * unit;
  return 1 - best.dot(right) / static_cast<double>(measurements_.size());
}

double ScalingCurve::seconds(int sms) const {
  const auto misfit = [this](const Measurement& point) { return point.seconds / shape_.seconds(point.sms); };
  const auto above = std::ranges::lower_bound(measurements_, sms, {}, &Measurement::sms);
  if (above == measurements_.end()) return shape_.seconds(sms) * misfit(measurements_.back());
  if (above == measurements_.begin() || above->sms == sms) return shape_.seconds(sms) * misfit(*above);
  const Measurement& below = above[-1];
  const double way = std::log(sms / size_of(below.sms)) / std::log(above->sms / size_of(below.sms));
  return shape_.seconds(sms) * std::lerp(misfit(below), misfit(*above), way);
}

}  // namespace smlease
