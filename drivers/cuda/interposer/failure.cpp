#include <smlease/drivers/cuda/interposer/failure.hpp>

#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/driver_api.hpp>

#include <cstdio>
#include <mutex>
#include <set>

namespace smlease::interposer {

void say_once(const std::string& message) noexcept try {
  static auto& mutex = *new std::mutex;
  static auto& said = *new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  if (said.insert(message).second) std::fprintf(stderr, "smlease: %s\n", message.c_str());
} catch (const std::bad_alloc&) {
  std::fputs("smlease: out of memory\n", stderr);
}

CUresult result_of_failure(CUstream stream) noexcept {
  // The program gets these from its own call too, and expects no word from anyone else.
  const CUresult state = SMLEASE_CU_ENTRY(cuStreamQuery)(stream);
  if (is_fault(state) || state == CUDA_ERROR_DEINITIALIZED || state == CUDA_ERROR_INVALID_HANDLE) return state;
  say_once("a launch cannot be kept to its lease, and fails: " + describe(std::current_exception()));
  try {
    throw;
  } catch (const ResourceError&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  } catch (...) {
    return CUDA_ERROR_UNKNOWN;
  }
}

}  // namespace smlease::interposer
