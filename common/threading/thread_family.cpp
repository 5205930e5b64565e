#include <smlease/common/threading/thread_family.hpp>

#include <smlease/common/threading/start_thread.hpp>

#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace smlease::detail {

std::optional<int> ancestor_thread() {
  std::array<char, 16> buffer{};
  prctl(PR_GET_NAME, buffer.data());
  const std::string name = buffer.data();
  const auto thread = static_cast<int>(std::strtol(name.c_str() + (name.find('-') + 1), nullptr, 10));
  return thread != gettid() && name == own_thread_name(thread) ? std::optional(thread) : std::nullopt;
}

// A thread's `stat` starts with its id, its name in parentheses, and its state.
bool is_family_asleep(int thread) {
  const std::string name = std::string("(").append(own_thread_name(thread)).append(")");
  std::error_code error;
  for (std::filesystem::directory_iterator next("/proc/self/task", error); !error && next != end(next);
       next.increment(error)) {
    int id = 0;
    std::string its_name;
    char state = 0;
    std::ifstream(next->path() / "stat") >> id >> its_name >> state;
    if (its_name == name && state == 'R' && id != gettid()) return false;
  }
  return !error;
}

}  // namespace smlease::detail
