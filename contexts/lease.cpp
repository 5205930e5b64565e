#include <smlease/contexts/lease.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace smlease {

bool Lease::empty() const {
  return cpus.empty() && opencl.empty() && std::ranges::all_of(gpus, &SmSet::empty, &GpuGrant::sms);
}

std::string Lease::to_string() const {
  std::vector<std::string> parts;
  if (!cpus.empty()) parts.push_back("cores " + cpus.to_string());
  for (const GpuGrant& grant : gpus) {
    if (!grant.sms.empty()) parts.push_back(fmt::format("SMs {} of GPU {}", grant.sms.to_string(), grant.gpu));
  }
  if (!opencl.empty()) parts.push_back("OpenCL devices " + opencl.to_string());
  if (!overlaps.empty()) parts.push_back(fmt::format("overlapping {}", fmt::join(overlaps, " and ")));
  return parts.empty() ? "nothing" : fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace smlease
