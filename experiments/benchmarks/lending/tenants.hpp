#pragma once

#include "jobs.hpp"

#include <smlease/smlease.hpp>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace lending {

/// Somewhere to run a job over and over, in order.
class Place {
 public:
  Place() = default;
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  virtual ~Place() = default;

  virtual void submit(const Job& job) = 0;

  /// Polls until no more than `left` submissions are unfinished.
  virtual void wait(std::size_t left) = 0;

  /// How many submissions a batch job keeps unfinished.
  [[nodiscard]] virtual std::size_t depth() const = 0;
};

/// Submits through the public interface.
[[nodiscard]] std::unique_ptr<Place> in_context(const smlease::Runtime& runtime, smlease::Context context);

/// A way of sharing the GPU between a service and a batch job.
struct Sharing {
  std::string name;
  std::shared_ptr<Place> service;
  std::shared_ptr<Place> batch;
  int batch_sms = 0;
};

/// What CUDA itself offers, with untransformed kernels and no runtime, by falling `batch_sms`. The first is
/// stream priorities.
[[nodiscard]] std::vector<Sharing> baselines(const smlease::Gpu& gpu);

}  // namespace lending
