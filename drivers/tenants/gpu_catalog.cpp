#include <smlease/drivers/tenants/gpu_catalog.hpp>

#include <smlease/common/atomic_file.hpp>
#include <smlease/partition/domain/interposer_links.hpp>

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <system_error>

namespace smlease::detail {
namespace {

// All that decides which GPU a number means. A batch system hides GPUs by control group, and a container by its mounts.
std::size_t numbering() {
  std::ostringstream key;
  for (const char* const name : {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"}) {
    if (const char* const value = std::getenv(name)) key << name << value;
  }
  std::error_code ignored;
  key << std::filesystem::read_symlink("/proc/self/ns/mnt", ignored) << std::ifstream("/proc/self/cgroup").rdbuf();
  return std::hash<std::string>{}(key.str());
}

std::optional<GpuShares::Gpu> read_gpu(const std::filesystem::path& file) {
  GpuShares::Gpu gpu;
  GpuLayout layout;
  if (!(std::ifstream(file) >> gpu.uuid >> layout.sm_count >> layout.groups >> layout.group_size)) return std::nullopt;
  for (int i = 1; i <= layout.groups; ++i) {
    gpu.groups.push_back(
        SmSet::range((i - 1) * layout.group_size, i == layout.groups ? layout.sm_count : i * layout.group_size));
  }
  return gpu;
}

// In a child, so that CUDA is not started in a process that is about to fork or exec.
void ask_driver(int ordinal, const std::filesystem::path& file) {
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process to ask for the GPU");
  if (child > 0) return static_cast<void>(TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0)));
  try {
    Interposer* const interposer = load_interposer();
    if (GpuLayout gpu; interposer != nullptr && interposer->describe_gpu(ordinal, gpu)) {
      AtomicFile(file)
          .write(fmt::format("{} {} {} {}\n", gpu.uuid.data(), gpu.sm_count, gpu.groups, gpu.group_size))
          .commit_without_sync();
    }
  } catch (const std::exception& error) {
    fmt::print(stderr, "smlease: {}\n", error.what());
  }
  _exit(0);
}

}  // namespace

std::optional<GpuShares::Gpu> describe_gpu(int ordinal, const std::filesystem::path& cache) {
  const std::filesystem::path file = cache / fmt::format("gpu{}.{:x}", ordinal, numbering());
  if (auto gpu = read_gpu(file)) return gpu;
  if (interposer_folder()) ask_driver(ordinal, file);
  return read_gpu(file);
}

}  // namespace smlease::detail
