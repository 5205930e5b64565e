#include <smlease/drivers/cpu/openblas.hpp>

#include <smlease/common/error.hpp>
#include <smlease/drivers/cpu/affinity.hpp>
#include <smlease/drivers/cpu/shared_library.hpp>

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace smlease::detail {
namespace {

struct BlasPool {
  int (*get_count)();
  void (*set_count)(int);
  int programs_count = 1;
  bool has_ended = false;  // OpenBLAS ends its threads before a fork.

  // After a fork this starts the threads again, and they must not inherit the one core of a worker.
  void resize(int count, const SerialOpenBlas::Pin& pin) try {
    if (!std::exchange(has_ended, false)) return set_count(count);
    const CpuSet own = thread_affinity();
    pin({});
    set_count(count);
    pin(own);
  } catch (const ResourceError&) {
    set_count(count);
  }
};

// Builds for Python packages add to the names of the functions, so that several can be loaded at once.
std::optional<BlasPool> pool_of(const SharedLibrary& library) {
  constexpr int kUsesPthreads = 1;
  for (const std::string prefix : {"openblas_", "scipy_openblas_"}) {
    for (const char* suffix : {"", "64_", "_64"}) {
      auto* const threading = library.find<int()>(prefix + "get_parallel" + suffix);
      if (threading == nullptr || threading() != kUsesPthreads) continue;
      return BlasPool{library.find<int()>(prefix + "get_num_threads" + suffix),
                      library.find<void(int)>(prefix + "set_num_threads" + suffix)};
    }
  }
  return std::nullopt;
}

/// The libraries' state belongs to the process, and so does this.
struct BlasPools {
  std::mutex mutex;
  std::vector<BlasPool> pools;
  int holders = 0;

  static BlasPools& get() {
    static BlasPools& instance = *[] {
      pthread_atfork([] { get().mutex.lock(); }, after_fork, after_fork);
      return new BlasPools;  // Static runtimes may end after it would.
    }();
    return instance;
  }

  static void after_fork() {
    for (BlasPool& pool : get().pools) pool.has_ended = true;
    get().mutex.unlock();
  }
};

}  // namespace

bool SerialOpenBlas::find_libraries() {
  std::vector<BlasPool> found;
  for (const SharedLibrary& library : SharedLibrary::loaded({"libopenblas", "libscipy_openblas", "libblas"})) {
    if (const auto pool = pool_of(library)) found.push_back(*pool);
  }
  BlasPools& all = BlasPools::get();
  const std::scoped_lock lock(all.mutex);
  for (const BlasPool& pool : found) {
    if (std::ranges::count(all.pools, pool.set_count, &BlasPool::set_count) == 0) all.pools.push_back(pool);
  }
  return !all.pools.empty();
}

SerialOpenBlas::SerialOpenBlas(const Pin& pin) : pin_(pin) {
  if (const std::scoped_lock lock(BlasPools::get().mutex); true) ++BlasPools::get().holders;
  renew();
}

void SerialOpenBlas::renew() const {
  BlasPools& all = BlasPools::get();
  const std::scoped_lock lock(all.mutex);
  for (BlasPool& pool : all.pools) {
    if (pool.get_count() == 1) continue;
    pool.programs_count = pool.get_count();
    pool.resize(1, pin_);
  }
}

SerialOpenBlas::~SerialOpenBlas() {
  BlasPools& all = BlasPools::get();
  const std::scoped_lock lock(all.mutex);
  if (--all.holders > 0) return;
  for (BlasPool& pool : all.pools) {
    const int count = std::exchange(pool.programs_count, 1);
    if (count > 1 && pool.get_count() == 1) pool.resize(count, pin_);
  }
}

}  // namespace smlease::detail
