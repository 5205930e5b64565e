#pragma once

#include <smlease/smlease.hpp>

#include <vector>

/// A context with one core, then one for each GPU and each OpenCL device, named after them.
inline std::vector<smlease::Context> one_context_for_each_memory(const smlease::Runtime& runtime) {
  std::vector contexts{runtime.context({.name = "CPU", .cpus = 1})};
  int gpu = 0;
  for (const auto& device : runtime.machine().gpus) {
    contexts.push_back(runtime.context({.name = device.driver, .sms = smlease::all, .gpu = gpu++}));
  }
  for (const auto& device : runtime.machine().opencl) {
    contexts.push_back(runtime.context({.name = device.driver, .opencl = 1}));
  }
  return contexts;
}
