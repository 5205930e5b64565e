#pragma once

#include <smlease/partition/amount.hpp>
#include <smlease/partition/index_set.hpp>
#include <smlease/partition/lease_history.hpp>

#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease {

struct GpuRequest {
  int gpu = 0;
  Amount<SmSet> sms{};
};

/// A change to a lease. What is not named stays as it is.
struct LeaseRequest {
  Amount<CpuSet> cpus{};
  Amount<SmSet> sms{};             ///< On the context's own GPU.
  std::vector<GpuRequest> gpus{};  ///< SMs on others.
  Amount<OpenClSet> opencl{};
};

struct GpuGrant {
  int gpu = 0;
  SmSet sms{};
  SmSet library_sms{};  ///< The part of `sms` to which kernels that are not marked can be confined.
  SmSet loan{};         ///< What the context has borrowed besides, at this moment.
};

/// What a context holds, its nested contexts' parts included. The SMs are those of the context's own GPU.
struct Lease : GpuGrant {
  CpuSet cpus{};
  std::vector<GpuGrant> gpus{};  ///< Of every GPU on which it has or has had SMs.
  OpenClSet opencl{};
  std::vector<std::string> overlaps{};  ///< The other processes that hold some of these cores or SMs too.

  [[nodiscard]] bool empty() const;
  [[nodiscard]] std::string to_string() const;
};

}  // namespace smlease

#pragma GCC visibility pop
