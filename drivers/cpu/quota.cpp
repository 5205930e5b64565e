#include <smlease/drivers/cpu/quota.hpp>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>

namespace smlease {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

// No limit is written as "max" in v2, which does not read as a number, and as -1 in v1.
double cpu_limit_of(const std::string& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group + "/cpu.max") >> quota >> period)) {
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : kUnlimited;
}

double memory_limit_of(const std::string& group) {
  double bytes = 0;
  if (!(std::ifstream(group + "/memory.max") >> bytes)) std::ifstream(group + "/memory.limit_in_bytes") >> bytes;
  return bytes >= 1 ? bytes : kUnlimited;
}

using LimitOf = double (*)(const std::string& group);

// A group is held to its ancestors' limits too. A container may see its own group at the mount point itself.
double limit_along(const std::string& mount, std::string group, LimitOf limit_of) {
  double limit = limit_of(mount);
  for (; group.starts_with('/'); group.erase(group.rfind('/'))) limit = std::min(limit, limit_of(mount + group));
  return limit;
}

double tightest_limit(const std::string& root, const std::string& controller, LimitOf limit_of) {
  double limit = kUnlimited;
  std::ifstream memberships(root + "/proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, group)) {
    if (controllers.empty()) {
      limit = std::min(limit, limit_along(root + "/sys/fs/cgroup", group, limit_of));
    } else if (("," + controllers + ",").find("," + controller + ",") != std::string::npos) {
      limit = std::min(limit, limit_along(root + "/sys/fs/cgroup/" + controller, group, limit_of));
    }
  }
  return limit;
}

}  // namespace

std::optional<std::size_t> memory_quota(const std::string& root) {
  const double limit = tightest_limit(root, "memory", memory_limit_of);
  if (limit >= 0x1p62) return std::nullopt;  // v1 writes no limit as nearly 2^63.
  return static_cast<std::size_t>(limit);
}

std::optional<int> cpu_quota(const std::string& root) {
  const double limit = tightest_limit(root, "cpu", cpu_limit_of);
  if (limit > std::numeric_limits<int>::max()) return std::nullopt;
  return static_cast<int>(std::ceil(limit));
}

}  // namespace smlease
