#include <smlease/common/threading/origin.hpp>

#include <pthread.h>

namespace smlease::detail {

// Asking for the process id instead would cost the end of every handle a system call.
int Origin::forks_so_far() {
  static int forks = 0;  // It changes only in a new child, which has one thread.
  [[maybe_unused]] static const int counting = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

}  // namespace smlease::detail
