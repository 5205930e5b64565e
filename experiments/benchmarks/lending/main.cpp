// A latency-critical service beside a batch job: lending against the ways of sharing that CUDA itself offers.
#include "trial.hpp"

#include <cuda_runtime_api.h>
#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <cstdio>
#include <limits>
#include <map>

namespace lending {
namespace {

namespace sl = smlease;
using namespace std::chrono_literals;

constexpr double kNoLimit = std::numeric_limits<double>::infinity();

struct Options {
  int requests = 1002;
  int seeds = 3;
  int layers = 32;
  std::vector<double> loads{0.1, 0.2, 0.4};
  std::vector<std::size_t> cases{0, 1, 2, 3, 4, 5};
  int tolerance_us = static_cast<int>(sl::ContextOptions{}.tolerance / 1us);
  bool no_baselines = false;
  bool no_resizes = false;
};

struct Case {
  const Job& service;
  const Job& batch;
  double bound;  ///< On a baseline's p99, relative to running alone.
  bool service_is_marked = false;
};

/// Relative to the untransformed kernels alone on a bare stream.
struct Score {
  double p50 = kNoLimit;
  double p99 = kNoLimit;
  double batch = 0;
  double p99_seconds = kNoLimit;
};

struct Rival {
  const Sharing* sharing;
  double slowdown;  ///< Of a lone request.
  double batch;
};

class Benchmark {
 public:
  explicit Benchmark(Options options) : options_(std::move(options)) {}

  void compare(const Case& work) {
    const double full_rate = rate_alone(*bare().batch, work.batch);
    fmt::print("\n{} service ({:.0f} us) beside {} ({:.0f} us a step)\n", work.service.name,
               seconds_of(work.service) * 1e6, work.batch.name, 1e6 / full_rate);
    const std::vector<Rival> rivals = options_.no_baselines ? std::vector<Rival>() : screen(work, full_rate);
    for (const double load : options_.loads) {
      const sl::ContextStats before = batch_.stats();
      const auto start = Clock::now();
      const Score ours = score(elastic_, work, load, full_rate);
      const sl::ContextStats after = batch_.stats();
      std::vector<double> delays{0};
      for (const sl::Reclaim& reclaim : after.reclaims) {
        if (reclaim.time >= start) delays.push_back(reclaim.delay.count() * 1e6);
      }
      fmt::print(
          "  load {:.1f}  elastic: p50 {:.3f} p99 {:.3f} batch {:.3f} ({:.1f}% of idle); reclaim {:.0f}/{:.0f} us, {} "
          "dropped",
          load, ours.p50, ours.p99, ours.batch, 100 * ours.batch / (1 - load), quantile(delays, 0.5),
          quantile(delays, 0.99), after.dropped_blocks - before.dropped_blocks);
      if (work.service_is_marked) {
        const Trial alone = pool(elastic_, work.service, nullptr, load, kNoLimit);
        fmt::print("; p99 {:.3f} of the marked form's alone", ours.p99_seconds / quantile(alone.latencies, 0.99));
      }
      for (const auto& [rival, slowdown, share] : rivals) {
        if (!could_hold(work, load, slowdown)) continue;
        const Score theirs = score(*rival, work, load, full_rate);
        if (theirs.p99 > work.bound) continue;
        fmt::print(" | {}: p99 {:.3f} batch {:.3f}, {:.1f}x", rival->name, theirs.p99, theirs.batch,
                   ours.batch / theirs.batch);
        break;
      }
      fmt::print("\n");
      static_cast<void>(std::fflush(stdout));
    }
  }

  // The lender's context is idle throughout; the kernel runs on a context that owns the GPU, or on the borrower.
  void measure_resizes(const Job& job, Clock::duration pause) {
    const double native = rate_alone(*bare().batch, job);
    const double on_loan = rate_alone(*elastic_.batch, job);
    service_.resize({.sms = 0}).wait();
    {
      const sl::Context owner = runtime_.context({.sms = sl::all});
      const auto place = in_context(runtime_, owner);
      const double fixed = rate_alone(*place, job);
      std::vector<double> calls;
      std::vector<double> effects;
      Background background(*place, job);
      for (int i = 0; i < 500; ++i) {
        const auto start = Clock::now();
        const sl::Change change = owner.resize({.sms = gpu_.sm_count() / 2});
        calls.push_back(Seconds(Clock::now() - start).count() * 1e6);
        change.wait();
        effects.push_back(Seconds(Clock::now() - start).count() * 1e6);
        owner.resize({.sms = sl::all});
        for (const auto until = Clock::now() + pause + i % 17 * 1us; Clock::now() < until;) {
        }
      }
      static_cast<void>(background.finish());
      fmt::print(
          "{:14}  time against native: fixed {:.3f}, on loan {:.3f}; resize call {:.1f}/{:.1f} us, SMs free "
          "{:.1f}/{:.1f} us\n",
          job.name, native / fixed, native / on_loan, quantile(calls, 0.5), quantile(calls, 0.99),
          quantile(effects, 0.5), quantile(effects, 0.99));
    }
    service_.resize({.sms = sl::all}).wait();
  }

  void run() {
    const Job cublas = cublas_service(gpu_, options_.layers);
    const Job marked = marked_service(gpu_, options_.layers);
    const std::vector batches{arithmetic_batch(gpu_, 10, false), arithmetic_batch(gpu_, 100, true),
                              arithmetic_batch(gpu_, 500, true), memory_batch(), cublas_batch(gpu_)};
    const std::vector<Case> cases{{cublas, batches[0], 1.25},       {cublas, batches[1], 1.25},
                                  {cublas, batches[2], 1.25},       {cublas, batches[3], 1.25},
                                  {marked, batches[1], 1.25, true}, {cublas, batches[4], 1.3}};
    fmt::print("{}; pairs of figures are the median and p99\n", gpu_.name());
    for (std::size_t i = 0; i < 4 && !options_.no_resizes; ++i) measure_resizes(batches[i], i == 2 ? 1200us : 300us);
    for (const Job* service : {&cublas, &marked}) {
      fmt::print("{} service alone: {:.0f} us bare, {:.0f} us in a context\n", service->name,
                 seconds_of(*service) * 1e6, service_time(*elastic_.service, *service) * 1e6);
    }
    for (const std::size_t index : options_.cases) compare(cases.at(index));
  }

 private:
  [[nodiscard]] const Sharing& bare() const { return baselines_.front(); }

  double seconds_of(const Job& service) {
    double& seconds = service_times_[&service];
    if (seconds == 0) seconds = service_time(*bare().service, service);
    return seconds;
  }

  Arrivals arrivals(const Job& service, double load, int seed) {
    return {seconds_of(service) / load, options_.requests / options_.seeds, static_cast<unsigned>(seed)};
  }

  // Stops early, with an infinite score, once the p99 cannot come out below `limit` seconds.
  Trial pool(const Sharing& sharing, const Job& service, const Job* batch, double load, double limit) {
    Trial all;
    for (int seed = 1; seed <= options_.seeds; ++seed) {
      const Trial trial = run_trial(sharing, service, batch, arrivals(service, load, seed));
      all.latencies.insert(all.latencies.end(), trial.latencies.begin(), trial.latencies.end());
      all.batch_rate += trial.batch_rate / options_.seeds;
      const auto late = std::ranges::count_if(all.latencies, [&](double latency) { return latency > limit; });
      if (trial.latencies.empty() || late > options_.requests / 100 + 1) return {};
    }
    return all;
  }

  Score score(const Sharing& sharing, const Case& work, double load, double full_rate) {
    std::vector<double>& alone = alone_[{&work.service, load}];
    if (alone.empty()) alone = pool(bare(), work.service, nullptr, load, kNoLimit).latencies;
    const bool may_stop = &sharing != &elastic_;
    const Trial trial =
        pool(sharing, work.service, &work.batch, load, may_stop ? work.bound * quantile(alone, 0.99) : kNoLimit);
    if (trial.latencies.empty()) return {};
    return {quantile(trial.latencies, 0.5) / quantile(alone, 0.5),
            quantile(trial.latencies, 0.99) / quantile(alone, 0.99), trial.batch_rate / full_rate,
            quantile(trial.latencies, 0.99)};
  }

  // Whether requests that are that much slower could keep the p99 within the bound, going by queueing alone.
  bool could_hold(const Case& work, double load, double slowdown) {
    constexpr double kBenefitOfDoubt = 1.02;
    const auto p99 = [&](double factor) {
      std::vector<double> all;
      for (int seed = 1; seed <= options_.seeds; ++seed) {
        const auto latencies = ideal_latencies(arrivals(work.service, load, seed), factor * seconds_of(work.service));
        all.insert(all.end(), latencies.begin(), latencies.end());
      }
      return quantile(all, 0.99);
    };
    return p99(slowdown) <= work.bound * kBenefitOfDoubt * p99(1);
  }

  // A short look at the baselines, down to the first that is safely within the bound; by falling batch throughput.
  std::vector<Rival> screen(const Case& work, double full_rate) {
    std::vector<Rival> rivals;
    int safe_sms = 0;
    for (const Sharing& sharing : baselines_) {
      if (sharing.batch_sms < safe_sms) break;
      try {
        static_cast<void>(service_time(*sharing.service, work.service, 1));
        Background background(*sharing.batch, work.batch);
        const double slowdown = service_time(*sharing.service, work.service, 9) / seconds_of(work.service);
        rivals.push_back({&sharing, slowdown, background.finish() / full_rate});
        fmt::print("    {}: request {:.2f}, batch {:.3f}\n", sharing.name, slowdown, rivals.back().batch);
        if (could_hold(work, std::ranges::max(options_.loads), 1.04 * slowdown)) safe_sms = sharing.batch_sms;
      } catch (const sl::DeviceError& error) {
        fmt::print("    {}: {}\n", sharing.name, error.what());
      }
    }
    std::ranges::sort(rivals, std::greater(), &Rival::batch);
    return rivals;
  }

  Options options_;
  sl::Runtime runtime_{{.gpus = 1, .opencl = 0}};
  sl::Gpu gpu_;
  sl::Context service_ = runtime_.context({.sms = sl::all, .lends = true, .tolerance = options_.tolerance_us * 1us});
  sl::Context batch_ = runtime_.context({.borrows = true});
  Sharing elastic_{"elastic", in_context(runtime_, service_), in_context(runtime_, batch_)};
  std::vector<Sharing> baselines_ = (check(cudaSetDevice(0)), baselines(gpu_));
  std::map<const Job*, double> service_times_;
  std::map<std::pair<const Job*, double>, std::vector<double>> alone_;
};

}  // namespace
}  // namespace lending

int main(int argc, char** argv) try {
  lending::Options options;
  CLI::App app("A service beside a batch job: lending against CUDA's own ways of sharing");
  app.option_defaults()->always_capture_default();
  app.add_option("--requests", options.requests, "Requests in each cell, over all seeds")
      ->check(CLI::Range(100, 1'000'000));
  app.add_option("--seeds", options.seeds)->check(CLI::Range(1, 100));
  app.add_option("--layers", options.layers, "Kernels in a request")->check(CLI::Range(1, 200));
  app.add_option("--loads", options.loads)->check(CLI::Range(0.01, 0.9));
  app.add_option("--cases", options.cases, "Positions in the list of cases")->check(CLI::Range(0, 5));
  app.add_option("--tolerance", options.tolerance_us, "The lender's, in microseconds");
  app.add_flag("--no-baselines", options.no_baselines);
  app.add_flag("--no-resizes", options.no_resizes);
  CLI11_PARSE(app, argc, argv);
  lending::Benchmark(options).run();
  return 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
