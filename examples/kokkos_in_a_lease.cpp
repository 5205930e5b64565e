// Kokkos kernels confined to leases: on a core, and on SMs if Kokkos was built with CUDA.
#include <smlease/contexts/kokkos.hpp>
#include <smlease/smlease.hpp>

#include <sched.h>

#include <cstdio>
#include <set>

namespace sl = smlease;

constexpr int kItems = 1 << 20;

/// The core or the SM that runs the caller.
KOKKOS_INLINE_FUNCTION int place() {
#ifdef __CUDA_ARCH__
  int sm = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  return sm;
#else
  return sched_getcpu();
#endif
}

template <class Space>
std::set<int> places_used(const Space& space) {
  const Kokkos::View<int*, typename Space::memory_space> places("places", kItems);
  Kokkos::parallel_for(Kokkos::RangePolicy<Space>(space, 0, kItems), KOKKOS_LAMBDA(int i) { places(i) = place(); });
  space.fence();
  const auto on_host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), places);
  return {on_host.data(), on_host.data() + kItems};
}

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  sl::KokkosSpaces spaces;
  const sl::Runtime runtime({.opencl = 0});

  const sl::Context host = runtime.context({.cpus = 1});
  const auto cores =
      host.run([&](sl::CpuTask& task) { return places_used<sl::KokkosSpaces::HostSpace>(spaces.on(task)); });
  bool confined = cores == std::set{host.lease().cpus.front()};
  std::printf("a lease of 1 core: the kernel ran on %zu\n", cores.size());

#ifdef KOKKOS_ENABLE_CUDA
  const sl::Context first = runtime.context({.sms = 8});
  const sl::Context second = runtime.context({.sms = sl::SmSet::range(32, 56)});
  for (const int size : {8, 16, 32}) {
    first.resize({.sms = sl::SmSet::range(0, size)}).wait();
    std::set<int> both;
    for (const sl::Context& context : {first, second}) {
      const auto sms = context.run([&](sl::CudaTask& task) { return places_used(spaces.on(task)); });
      std::printf("a lease of %d SMs: the kernel ran on %zu\n", context.lease().sms.size(), sms.size());
      confined &= std::ssize(sms) == context.lease().library_sms.size();
      for (const int sm : sms) confined &= both.insert(sm).second;
    }
  }
#endif
  return confined ? 0 : 1;
}
