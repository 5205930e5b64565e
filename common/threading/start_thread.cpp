#include <smlease/common/threading/start_thread.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

namespace smlease::detail {

// A name has at most 15 characters, and an id 7 digits.
std::string own_thread_name(int thread) { return fmt::format("smlease-{}", thread); }

void name_own_thread() { prctl(PR_SET_NAME, own_thread_name(gettid()).c_str()); }

void throw_out_of_threads(std::string_view purpose, const std::system_error& error) {
  throw ResourceError(
      fmt::format("cannot start a thread {}: the process has run out of threads or of memory for their stacks ({}); "
                  "see 'ulimit -u', 'ulimit -v' and the cgroup's pids.max",
                  purpose, error.code().message()));
}

}  // namespace smlease::detail
