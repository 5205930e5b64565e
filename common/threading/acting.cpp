#include <smlease/common/threading/acting.hpp>

#include <utility>

namespace smlease::detail {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local std::thread::id* principal = nullptr;

}  // namespace

std::thread::id acting_thread() { return principal != nullptr ? *principal : std::this_thread::get_id(); }

ActingFor::ActingFor(std::thread::id thread) : thread_(thread), outer_(std::exchange(principal, &thread_)) {}
ActingFor::~ActingFor() { principal = outer_; }

}  // namespace smlease::detail
