// A policy of one's own: among the tasks of the highest priority, the one with the least data goes first.
#pragma once

#include <smlease/smlease.hpp>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

class SmallestFirst final : public smlease::Policy {
 public:
  void push(smlease::ReadyTask task) override { tasks_.emplace(Rank{-double(task.priority()), task.bytes()}, task); }

  std::optional<smlease::ReadyTask> pop(const smlease::Worker& worker) override {
    const auto first = std::ranges::find_if(tasks_, [&](const auto& entry) { return entry.second.runs_on(worker); });
    if (first == tasks_.end()) return std::nullopt;
    return tasks_.extract(first).mapped();
  }

 private:
  using Rank = std::pair<double, std::size_t>;
  std::multimap<Rank, smlease::ReadyTask> tasks_;
};
