#pragma once

#include <smlease/drivers/cpu/openmp.hpp>

#include <cstdint>
#include <vector>

namespace smlease::detail {

/// The loaded libraries that would spread a task over other threads.
struct ParallelLibraries {
  /// Searches again only if the process has loaded a library since the last call. Thread-safe.
  [[nodiscard]] static const ParallelLibraries& current();

  [[nodiscard]] bool move_threads() const;

  /// Keeps them from changing the affinity of the calling thread and of those that it starts. The thread must be free
  /// to use all of the process's cores: a library that starts now takes its cores for the whole program's.
  void stop_moving_threads() const;

  std::uint64_t load_count = 0;
  std::vector<OpenMpLibrary> openmp;
  bool has_openblas = false;

  /// PyTorch overwrites a thread's OpenMP count at its first operation there. Calling this has it do so at once.
  int (*initialize_pytorch_thread)() = nullptr;

  const ParallelLibraries* previous = nullptr;  ///< Other threads may still refer to it, so none is ever freed.
};

}  // namespace smlease::detail
