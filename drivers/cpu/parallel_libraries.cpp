#include <smlease/drivers/cpu/parallel_libraries.hpp>

#include <smlease/drivers/cpu/affinity.hpp>
#include <smlease/drivers/cpu/openblas.hpp>

#include <algorithm>
#include <atomic>

namespace smlease::detail {

// No lock is held during the search, which waits for the dynamic linker. If two threads search at once and the older
// result is published last, the next call searches again.
const ParallelLibraries& ParallelLibraries::current() {
  static std::atomic<const ParallelLibraries*> latest = nullptr;
  const std::uint64_t load_count = SharedLibrary::load_count();
  const ParallelLibraries* known = latest;
  if (known != nullptr && known->load_count == load_count) return *known;

  auto* found = new ParallelLibraries{load_count, OpenMpLibrary::loaded(), SerialOpenBlas::find_libraries()};
  for (const SharedLibrary& torch : SharedLibrary::loaded({"libtorch_cpu"})) {
    found->initialize_pytorch_thread = torch.find<int()>("_ZN2at15get_num_threadsEv");  // at::get_num_threads
  }
  while (!latest.compare_exchange_weak(found->previous, found)) continue;
  return *found;
}

bool ParallelLibraries::move_threads() const { return std::ranges::any_of(openmp, &OpenMpLibrary::moves_threads); }

void ParallelLibraries::stop_moving_threads() const {
  for (const OpenMpLibrary& library : openmp) static_cast<void>(library.processor_count());
  ignore_other_affinity_calls();
}

}  // namespace smlease::detail
