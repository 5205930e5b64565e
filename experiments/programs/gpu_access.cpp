#include <smlease/experiments/programs/gpu_access.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>
#include <smlease/drivers/tenants/mps.hpp>
#include <smlease/partition/domain/interposer_links.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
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

}  // namespace

GpuAccess::~GpuAccess() {
  if (std::error_code ignored; domain_) std::filesystem::remove_all(domain_->folder(), ignored);
}

std::optional<std::string> GpuAccess::provide(const GpuTerms& terms) {
  if (terms.lease && detail::TenantId::inherited())
    return "programs cannot divide the SMs of a lease from smlease exec";
  if (terms.lease && !detail::interposer_folder()) return "it needs the interposer, which was not found";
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
  environment["CUDA_VISIBLE_DEVICES"] = visible_device(terms->gpu);
  if (terms->lease) add_lease(tenant, *terms->lease, granted);
  return granted;
}

void GpuAccess::add_lease(const std::string& tenant, const GpuTerms::SmLease& lease, Grant& grant) {
  if (!domain_) domain_.emplace(fmt::format("run-{}-{:x}", getpid(), std::random_device()()));
  const std::chrono::duration<double, std::micro> linger(lease.linger_us);
  detail::Tenant entry{.name = tenant.substr(0, detail::Tenant::kLongestName),
                       .pid = getpid(),
                       .lends = lease.lends,
                       .borrows = lease.borrows,
                       .borrow_priority = lease.borrow_priority,
                       .linger = std::chrono::ceil<std::chrono::nanoseconds>(linger)};
  grant.lease = std::make_shared<const detail::Domain::Membership>(domain_->add(entry));
  entry.id = grant.lease->id;
  if (!lease.sms.empty()) entry.lease.sms[lease.uuid] = lease.sms;
  entry.reserved = entry.lease;
  domain_->publish(entry);
  grant.environment["SMLEASE_DOMAIN"] = domain_->name();
  grant.environment[detail::TenantId::kVariable] = entry.id.to_string();
  grant.environment["LD_LIBRARY_PATH"] = detail::library_path_with_interposer();
}

}  // namespace smlease::experiments
