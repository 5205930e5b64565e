#pragma once

#include <smlease/partition/index_set.hpp>

#include <functional>

namespace smlease::detail {

/// While any of these lives, OpenBLAS computes on the thread that calls it.
///
/// OpenBLAS, as NumPy and SciPy ship it, has one pool of threads and one thread count for the whole process, so its
/// threads cannot be held to the caller's cores. Its OpenMP build, MKL and BLIS start threads from the caller instead.
class SerialOpenBlas {
 public:
  /// `pin` holds the calling thread to some cores, or with none, lets it use all of the process's.
  using Pin = std::function<void(const CpuSet&)>;

  explicit SerialOpenBlas(const Pin& pin);
  SerialOpenBlas(const SerialOpenBlas&) = delete;
  SerialOpenBlas& operator=(const SerialOpenBlas&) = delete;
  ~SerialOpenBlas();

  /// Looks for copies of OpenBLAS that have been loaded since the last call. False if the process has none.
  static bool find_libraries();

  /// Covers those copies too, and any whose count the program has raised.
  void renew() const;

 private:
  const Pin& pin_;
};

}  // namespace smlease::detail
