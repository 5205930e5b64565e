#include <smlease/contexts/backlog.hpp>

#include <fmt/core.h>

#include <array>

namespace smlease {

std::string_view to_string(TaskState state) {
  constexpr std::array kNames{"parked",  "behind_acquire", "awaiting_loan", "awaiting_memory",
                              "ready",   "preparing",      "running",       "on_device",
                              "waiting", "commuting",      "behind_task"};
  return kNames.at(static_cast<std::size_t>(state));
}

std::string Backlog::to_string() const {
  if (unfinished == 0) return "no task is unfinished";
  std::string text =
      fmt::format("{} unfinished:", unfinished == 1 ? "1 task is" : fmt::format("{} tasks are", unfinished));
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    text += fmt::format("\n  #{} '{}' in context '{}' {}", i, tasks[i].name, tasks[i].context, tasks[i].cause);
  }
  if (unfinished > tasks.size()) text += fmt::format("\n  and {} more", unfinished - tasks.size());
  return text;
}

}  // namespace smlease
