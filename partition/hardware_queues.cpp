#include <smlease/partition/hardware_queues.hpp>

#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <vector>

namespace smlease::detail {
namespace {

std::vector<const char*>& variables_set() {
  static std::vector<const char*> names;
  return names;
}

bool finds_mps_daemon() {
  const char* const pipes = secure_getenv("CUDA_MPS_PIPE_DIRECTORY");
  std::error_code unreadable;
  return exists(std::filesystem::path(pipes != nullptr ? pipes : "/tmp/nvidia-mps") / "control", unreadable);
}

bool set_unless_given(const char* name, const char* value) {
  if (secure_getenv(name) != nullptr) return false;
  setenv(name, value, 0);  // NOLINT(concurrency-mt-unsafe)
  variables_set().push_back(name);
  return true;
}

}  // namespace

// Once all queues are held up, streams wait for each other's work, so kernels get the most that CUDA allows. A queue
// for copies takes twice as long to make, and is held up only by a copy that follows an unfinished kernel in its
// stream, which the runtime's own never do. So those stay at CUDA's default. The clients of MPS share one pool.
void ask_for_hardware_queues() {
  const char* const for_kernels = finds_mps_daemon() ? "8" : "32";
  if (set_unless_given("CUDA_DEVICE_MAX_CONNECTIONS", for_kernels))
    set_unless_given("CUDA_DEVICE_MAX_COPY_CONNECTIONS", "8");
}

std::span<const char* const> hardware_queue_variables() { return variables_set(); }

}  // namespace smlease::detail
