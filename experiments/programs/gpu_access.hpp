#pragma once

#include <smlease/common/process.hpp>
#include <smlease/experiments/programs/gpu_terms.hpp>
#include <smlease/partition/domain/domain.hpp>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

namespace smlease::experiments {

/// Lets an experiment's programs onto GPUs, with the ledger, the interposer and the MPS daemon of `smlease exec`. They
/// have a ledger to themselves, since in the user's the experiment's runtime holds their SMs.
class GpuAccess {
 public:
  struct Grant {
    Environment environment{};
    std::shared_ptr<const detail::Domain::Membership> lease{};  ///< In the ledger for as long as this is kept.
  };

  GpuAccess() = default;
  GpuAccess(const GpuAccess&) = delete;
  GpuAccess& operator=(const GpuAccess&) = delete;
  ~GpuAccess();

  /// Starts MPS if these terms need it, and keeps it running. Returns why the machine cannot offer them.
  [[nodiscard]] std::optional<std::string> provide(const GpuTerms& terms);

  /// For terms that have been provided. Without any, the program sees no GPU.
  [[nodiscard]] Grant grant(const std::string& tenant, const std::optional<GpuTerms>& terms);

 private:
  [[nodiscard]] std::optional<std::string> start_mps();
  void add_lease(const std::string& tenant, const GpuTerms::SmLease& lease, Grant& grant);

  std::optional<detail::Domain> domain_;
  std::filesystem::path mps_folder_;
  std::optional<detail::LockFile> mps_;
  std::optional<std::string> mps_problem_;
};

}  // namespace smlease::experiments
