#include <smlease/experiments/programs/gpu_access.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>
#include <smlease/drivers/tenants/mps.hpp>
#include <smlease/partition/domain/interposer_links.hpp>
#include <smlease/partition/hardware_queues.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <random>
#include <system_error>
#include <utility>

namespace smlease::experiments {
namespace {

/// The entry of `CUDA_VISIBLE_DEVICES` that makes this process's GPU of that number a program's only one.
std::string visible_device(int gpu) {
  const char* const visible = secure_getenv("CUDA_VISIBLE_DEVICES");
  return visible != nullptr ? std::string(text::words(visible, ", ").at(gpu)) : std::to_string(gpu);
}

bool is_on_path(const std::string& program) {
  const char* const path = secure_getenv("PATH");
  return std::ranges::any_of(text::words(path != nullptr ? path : "/bin:/usr/bin", ":"), [&](std::string_view folder) {
    return access((std::filesystem::path(folder) / program).c_str(), X_OK) == 0;
  });
}

}  // namespace

std::optional<std::string> GpuAccess::what_is_missing(const GpuTerms& terms) {
  if (terms.lease && detail::TenantId::inherited())
    return "programs cannot divide the SMs of a lease from smlease exec";
  if (terms.lease && !detail::interposer_folder()) return "it needs the interposer, which was not found";
  if (terms.mps != GpuTerms::Mps::off && !is_on_path("nvidia-cuda-mps-control"))
    return "it needs MPS, and nvidia-cuda-mps-control is not on the PATH";
  return std::nullopt;
}

std::optional<std::string> GpuAccess::provide(const GpuTerms& terms) {
  if (terms.mps == GpuTerms::Mps::off) return std::nullopt;
  if (!mps_ && !mps_problem_) mps_problem_ = start_mps();
  return mps_problem_;
}

// Not the daemon of `smlease exec --mps`, since one client's fault ends the others.
std::optional<std::string> GpuAccess::start_mps() try {
  mps_folder_ = detail::Domain(detail::Domain::chosen_name().value_or("none")).folder() / "run-mps";
  mps_ = detail::join_mps(mps_folder_);
  return std::nullopt;
} catch (const ResourceError& error) {
  return error.what();
} catch (const std::system_error& error) {
  return fmt::format("it needs MPS: {}", error.what());
}

GpuAccess::Grant GpuAccess::grant(const std::string& tenant, const std::optional<GpuTerms>& terms) {
  if (!terms) return {.environment = {{"CUDA_VISIBLE_DEVICES", ""}}};
  Grant granted;
  Environment& environment = granted.environment;
  if (terms->mps != GpuTerms::Mps::off) {
    environment = detail::mps_environment(mps_folder_, terms->mps == GpuTerms::Mps::low_priority);
  } else if (!terms->lease) {
    environment["CUDA_MPS_PIPE_DIRECTORY"] = "/nonexistent";  // Past a daemon that the machine may have.
  }
  if (terms->mps_percent) environment["CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"] = std::to_string(*terms->mps_percent);
  environment.try_emplace("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
  environment.try_emplace("CUDA_MPS_CLIENT_PRIORITY");
  for (const char* const name : detail::hardware_queue_variables()) environment.try_emplace(name);
  environment["CUDA_VISIBLE_DEVICES"] = visible_device(terms->gpu);
  if (!terms->lease) return granted;
  granted.lease = std::make_unique<LedgerEntry>(domain_for(terms->lease->ledger), tenant, *terms->lease);
  environment["SMLEASE_DOMAIN"] = granted.lease->domain().name();
  environment[detail::TenantId::kVariable] = granted.lease->id().to_string();
  environment["LD_LIBRARY_PATH"] = detail::library_path_with_interposer();
  return granted;
}

std::shared_ptr<const detail::Domain> GpuAccess::domain_for(const std::string& ledger) {
  std::erase_if(domains_, [](const auto& entry) { return entry.second.expired(); });
  if (auto known = domains_[ledger].lock()) return known;
  const auto remove = [](const detail::Domain* domain) {
    std::error_code ignored;
    std::filesystem::remove_all(domain->folder(), ignored);
    delete domain;
  };
  const std::string name = fmt::format("run-{}-{:x}", getpid(), std::random_device()());
  std::shared_ptr<const detail::Domain> made(new detail::Domain(name), remove);
  domains_[ledger] = made;
  return made;
}

}  // namespace smlease::experiments
