#include <smlease/contexts/leasing/aftermath.hpp>

#include <thread>
#include <utility>

namespace smlease::detail {
namespace {

thread_local bool in_aftermath = false;

}  // namespace

void Aftermath::start(std::function<void()> job) {
  jobs_.begin();
  std::thread([self = shared_from_this(), job = std::move(job)]() mutable {
    in_aftermath = true;
    std::exchange(job, nullptr)();
    self->jobs_.end();
  }).detach();
}

bool Aftermath::is_caller() { return in_aftermath; }

}  // namespace smlease::detail
