#include <smlease/drivers/tenants/runtime_tenant.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <mutex>
#include <utility>

namespace smlease::detail {
namespace {

void go_on_alone(const std::exception& error) {
  static std::once_flag said;
  std::call_once(said,
                 [&] { fmt::print(stderr, "smlease: going on without other processes' leases: {}\n", error.what()); });
}

}  // namespace

std::unique_ptr<RuntimeTenant> RuntimeTenant::join() try {
  const auto domain = Domain::chosen_name();
  return domain && !TenantId::inherited() ? std::make_unique<RuntimeTenant>(*domain) : nullptr;
} catch (const UsageError&) {
  throw;
} catch (const std::exception& error) {
  go_on_alone(error);
  return nullptr;
}

RuntimeTenant::RuntimeTenant(const std::string& domain)
    : domain_(domain),
      self_{.name = program_invocation_short_name, .pid = getpid(), .is_runtime = true},
      membership_(domain_.add(self_)) {
  self_.id = membership_.id;
}

RuntimeTenant::~RuntimeTenant() {
  if (getpid() == self_.pid) domain_.remove(self_.id);
}

const std::vector<Tenant>& RuntimeTenant::others() {
  const auto now = Clock::now();
  if (generation_ == domain_.generation() && now - read_at_ < std::chrono::milliseconds(100)) return others_;
  generation_ = domain_.generation();
  read_at_ = now;
  try {
    others_ = domain_.tenants();
  } catch (const Error& error) {
    go_on_alone(error);
  }
  std::erase_if(others_, [this](const Tenant& other) { return other.pid == self_.pid; });
  taken_ = {};
  for (const Tenant& other : others_) taken_ |= other.reserved;
  return others_;
}

void RuntimeTenant::claim(const std::function<std::optional<Holdings>(const Holdings&)>& choose) {
  while (true) {
    static_cast<void>(others());
    std::optional<Holdings> holdings = choose(taken_);
    if (!holdings) return;
    Tenant chosen = self_;
    chosen.lease = chosen.reserved = std::move(*holdings);
    if (domain_.try_publish(chosen, generation_)) {
      self_ = std::move(chosen);
      return;
    }
    domain_.store(self_);
    read_at_ = {};
  }
}

void RuntimeTenant::publish(Holdings holdings) {
  if (holdings == self_.reserved) return;
  self_.lease = self_.reserved = std::move(holdings);
  if (domain_.publish(self_) == generation_ + 1) ++generation_;  // Nobody else has changed anything.
}

}  // namespace smlease::detail
