// Kokkos execution spaces that keep to a task's lease. Only programs that use Kokkos include this.
#pragma once

#include <smlease/contexts/running_task.hpp>

#include <Kokkos_Core.hpp>

#include <map>
#include <mutex>
#include <type_traits>
#include <utility>

#ifdef KOKKOS_ENABLE_CUDA
#include <cuda.h>
#endif
#ifdef KOKKOS_ENABLE_OPENMP
#include <omp.h>
#endif

#pragma GCC visibility push(default)

namespace smlease {

/// Hands out execution spaces to task bodies. Thread-safe. Make one after `Kokkos::initialize`, and destroy it once
/// its tasks are done and before `Kokkos::finalize`.
class KokkosSpaces {
 public:
  using HostSpace = Kokkos::DefaultHostExecutionSpace;

  /// Keep it until the body's kernels have run. Before Kokkos 4.3 all instances share their scratch memory, so there
  /// bodies that hold one take turns.
  class Host : public HostSpace {
   private:
    friend KokkosSpaces;
#if KOKKOS_VERSION >= 40300
    explicit Host(std::mutex& /*mutex*/) : HostSpace(fresh()) {}

    static HostSpace fresh() {
#ifdef KOKKOS_ENABLE_OPENMP
      return HostSpace(omp_get_max_threads());
#else
      return Kokkos::Experimental::partition_space(HostSpace(), 1, 1)[0];
#endif
    }
#else
    explicit Host(std::mutex& mutex) : turn_(mutex) {}

    std::unique_lock<std::mutex> turn_;
#endif
  };

  /// On the task's core, or with Kokkos's OpenMP back end, on all the cores of a task that has the whole lease.
  [[nodiscard]] Host on(const CpuTask& /*task*/) {
#ifdef KOKKOS_ENABLE_THREADS
    static_assert(!std::is_same_v<HostSpace, Kokkos::Threads>, "Kokkos::Threads cannot be held to a lease");
#endif
    return Host(host_mutex_);
  }

#ifdef KOKKOS_ENABLE_CUDA
  /// On `task.stream()`, and so on the task's library SMs. Instances are costly, so one is kept for each stream.
  [[nodiscard]] Kokkos::Cuda on(const CudaTask& task) {
    cudaStream_t stream = task.stream();
    const std::scoped_lock lock(cuda_mutex_);
    const auto [instance, is_new] = instances_.try_emplace({task.device(), stream}, stream);
    CUcontext pushed = nullptr;
    if (is_new) cuCtxPopCurrent(&pushed);  // Kokkos leaves one on the thread's stack.
    return instance->second;
  }

 private:
  std::mutex cuda_mutex_;
  std::map<std::pair<int, cudaStream_t>, Kokkos::Cuda> instances_;
#endif

 private:
  std::mutex host_mutex_;
};

}  // namespace smlease

#pragma GCC visibility pop
