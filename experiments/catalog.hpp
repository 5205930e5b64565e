#pragma once

#include <smlease/contexts/policies/policy.hpp>
#include <smlease/kernels/workload.hpp>

#include <memory>
#include <string>
#include <vector>

namespace smlease::experiments {

struct PolicyType {
  std::string name{};
  std::string help{};
  PolicyChoice choice{};
};

/// What scenarios can name. It starts with everything that is built in.
class Catalog {
 public:
  Catalog();

  /// Each throws `UsageError` if the name is taken.
  void add(WorkloadType workload);
  void add(PolicyType policy);

  /// Lets a shared library add its own, through `smlease_plugin`. The library stays loaded.
  void load_plugin(const std::string& path);

  template <class Type>
  using Entries = std::vector<std::shared_ptr<const Type>>;

  [[nodiscard]] const Entries<WorkloadType>& workloads() const { return workloads_; }
  [[nodiscard]] const Entries<PolicyType>& policies() const { return policies_; }

 private:
  Entries<WorkloadType> workloads_;
  Entries<PolicyType> policies_;
};

}  // namespace smlease::experiments

/// The one function that a plugin defines.
extern "C" [[gnu::visibility("default")]] void smlease_plugin(smlease::experiments::Catalog& catalog);
