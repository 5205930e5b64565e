#pragma once

#include <smlease/drivers/cpu/shared_library.hpp>
#include <smlease/partition/index_set.hpp>

#include <vector>

namespace smlease::detail {

/// An OpenMP library in the process: GCC's, or LLVM's, of which Intel's is one. A Python program often has several.
class OpenMpLibrary {
 public:
  [[nodiscard]] static std::vector<OpenMpLibrary> loaded();

  /// Whether it sets the affinity of the threads that use it. LLVM's always does, and GCC's if it has places.
  [[nodiscard]] bool moves_threads() const { return is_llvm_ || get_num_places_() > 0; }

  /// The cores of each place that variables such as `OMP_PROC_BIND` have made.
  [[nodiscard]] std::vector<CpuSet> places() const;

  /// The size of the affinity mask that it found when it started. LLVM's starts at the first such call, and takes the
  /// calling thread's mask for that of the process.
  [[nodiscard]] int processor_count() const { return get_num_procs_(); }

  // For the calling thread.

  /// Regions that do not state their number of threads get `count`.
  void set_thread_count(int count) const;
  [[nodiscard]] bool is_in_region() const { return get_level_() > 0; }

  /// Calls `body`, which must not throw, on each thread of a region.
  void run_region(void (*body)(void*), void* argument) const { parallel_(body, argument, 0, 0); }

  /// Ends the threads that GCC's keeps from earlier regions. LLVM's could only do so for the whole process.
  void end_idle_threads() const;

 private:
  explicit OpenMpLibrary(const SharedLibrary& library);

  bool is_llvm_;
  int (*get_num_procs_)();
  int (*get_num_places_)();
  int (*get_place_num_procs_)(int);
  void (*get_place_proc_ids_)(int, int*);
  void (*set_num_threads_)(int);
  void (*set_dynamic_)(int);
  int (*get_level_)();
  int (*pause_resource_all_)(int);  // Null before OpenMP 5.0.
  void (*parallel_)(void (*)(void*), void*, unsigned, unsigned);
};

/// With a binding variable, OpenMP narrows the first thread's affinity to one place, GCC's even before `main`. If that
/// has happened to `mask`, this gives the mask that the process had before. `allowed` is its cpuset.
[[nodiscard]] CpuSet affinity_before_openmp(const CpuSet& mask, const CpuSet& allowed);

}  // namespace smlease::detail
