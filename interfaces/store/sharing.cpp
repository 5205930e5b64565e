#include <smlease/interfaces/store/sharing.hpp>

#include <smlease/interfaces/store/store.hpp>

#include <ranges>
#include <utility>

namespace smlease::detail {
namespace {

auto commuted(const Contender& contender) {
  return contender.accesses | std::views::filter([](const Access& access) { return access.mode == Mode::commute; }) |
         std::views::transform([](const Access& access) -> Sharing& { return access.data->sharing(); });
}

}  // namespace

PrivateCopies::PrivateCopies(Data& original, Mode mode)
    : original_(original), mode_(mode), idle_(original.store().memory_capacity()) {}

Data& PrivateCopies::lend(MemoryId memory) {
  const std::scoped_lock lock(mutex_);
  std::vector<Data*>& idle = idle_[static_cast<std::size_t>(memory)];
  if (idle.empty()) return *all_.emplace_back(original_.make_private_copy(mode_));
  Data& copy = *idle.back();
  idle.pop_back();
  return copy;
}

void PrivateCopies::take_back(Data& copy, MemoryId memory) noexcept {
  // A failed task's partial result makes the sum invalid, but need not fail the tasks that are yet to add to it.
  if (mode_ == Mode::reduce && copy.invalid_regions().failure()) return;
  const std::scoped_lock lock(mutex_);
  idle_[static_cast<std::size_t>(memory)].push_back(&copy);
}

void PrivateCopies::add_failure(const Outcome& failure) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(has_failure_, true)) all_.emplace_back(original_.make_private_copy(mode_))->mark_failed(failure);
}

std::vector<std::unique_ptr<Data>> PrivateCopies::take_all() {
  const std::scoped_lock lock(mutex_);
  has_failure_ = false;
  for (auto& idle : idle_) idle.clear();
  return std::exchange(all_, {});
}

bool Exclusions::take(const Contender& contender, bool queue) {
  const std::scoped_lock lock(mutex_);
  return try_take(contender, queue);
}

bool Exclusions::try_take(const Contender& contender, bool queue) {
  for (Sharing& sharing : commuted(contender)) {
    if (sharing.holder == nullptr || sharing.holder == contender.node) continue;
    if (queue) sharing.contenders.push_back(contender);
    return false;
  }
  for (Sharing& sharing : commuted(contender)) sharing.holder = contender.node;
  return true;
}

std::vector<NodeRef> Exclusions::line(const Sharing& sharing) {
  const std::scoped_lock lock(mutex_);
  if (sharing.holder == nullptr) return {};
  std::vector<NodeRef> tasks{sharing.holder->ref()};
  for (const Contender& contender : sharing.contenders) tasks.push_back(contender.node->ref());
  return tasks;
}

// The handles are handed on, since waking all who wait would be quadratic, and waking one could lose the turn.
void Exclusions::give_up(const Contender& contender) {
  std::vector<Node*> winners;
  {
    const std::scoped_lock lock(mutex_);
    for (Sharing& sharing : commuted(contender)) {
      if (sharing.holder == contender.node) sharing.holder = nullptr;
    }
    for (Sharing& sharing : commuted(contender)) {
      for (; sharing.holder == nullptr && !sharing.contenders.empty(); sharing.contenders.pop_front()) {
        if (try_take(sharing.contenders.front(), true)) winners.push_back(sharing.contenders.front().node);
      }
    }
  }
  for (Node* const winner : winners) winner->sink().ready(*winner);
}

}  // namespace smlease::detail
