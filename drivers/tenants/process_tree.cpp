#include <smlease/drivers/tenants/process_tree.hpp>

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <vector>

namespace smlease::detail {
namespace {

// The entries of a folder in /proc that are numbers.
std::vector<pid_t> ids_in(const std::filesystem::path& folder) {
  std::vector<pid_t> ids;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (const auto id = static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10)))
      ids.push_back(id);
  }
  return ids;
}

std::vector<pid_t> threads_in(pid_t process) { return ids_in(fmt::format("/proc/{}/task", process)); }

}  // namespace

std::set<pid_t> ProcessTree::processes() const {
  std::vector<pid_t> unvisited = ids_in("/proc");
  std::erase_if(unvisited, std::not_fn(is_root));
  std::set<pid_t> found(unvisited.begin(), unvisited.end());
  while (!unvisited.empty()) {
    const pid_t process = unvisited.back();
    unvisited.pop_back();
    for (const pid_t thread : threads_in(process)) {
      std::ifstream children(fmt::format("/proc/{}/task/{}/children", process, thread));
      for (pid_t child = 0; children >> child;) {
        if (keeps_child(child) && found.insert(child).second) unvisited.push_back(child);
      }
    }
  }
  return found;
}

std::set<pid_t> ProcessTree::threads() const {
  std::set<pid_t> all;
  for (const pid_t process : processes()) {
    for (const pid_t thread : threads_in(process)) all.insert(thread);
  }
  return all;
}

}  // namespace smlease::detail
