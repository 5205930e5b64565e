#include <smlease/interfaces/handle.hpp>

#include <smlease/common/error.hpp>
#include <smlease/interfaces/store/store.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace smlease {
namespace {

using detail::Data;
using detail::Store;
using detail::Turn;

bool is_used_by_this_thread(const Data* data) {
  const detail::TaskRole* const role = detail::TaskRole::current();
  return role != nullptr && std::ranges::count(role->accesses(), data, &Access::data) > 0;
}

// Without a caller to take the `loss`, it is kept for the next wait on the runtime, and printed in case none comes.
bool brought_home(Data& data, std::exception_ptr* loss = nullptr) try { return data.bring_home(); } catch (...) {
  const auto failure = std::make_shared<detail::Failure>("return of " + data.name(), std::current_exception());
  if (loss != nullptr) return *loss = failure->error, true;
  fmt::print(stderr, "smlease: {} could not be brought home: {}\n", data.name(), describe(std::current_exception()));
  data.store().pending_work().note(failure);
  return true;
}

void destroy(Data* data) {
  data->store().registered_ranges().release(*data);
  delete data;
}

// False if this thread cannot wait, or if the handle's tasks include or follow the one that has dropped it.
bool await_last_turn(const Data& data, Turn& turn) try {
  if (!detail::may_wait() || is_used_by_this_thread(&data)) return false;
  data.store().await(turn, {.action = "the end of", .subject = data.name(), .ending = true, .thread = {}});
  return true;
} catch (const detail::Deadlock&) {
  return false;
}

// Tasks point to their data without counting references, so the data goes in a turn of its own, after them all.
void retire(const std::shared_ptr<Store>& store, Data* data, std::exception_ptr* loss) {
  if (store->origin().is_inherited()) return;
  Turn& turn = store->queue_up({data, Mode::read_write});
  if (!await_last_turn(*data, turn)) {
    store->registered_ranges().note_end(*data, turn.ref());
    store->hand_over(turn, [store, owned = std::shared_ptr<Data>(data, destroy)] { return brought_home(*owned); });
    return;
  }
  if (!brought_home(*data, loss)) detail::poll_until(detail::kNever, [=] { return brought_home(*data, loss); });
  destroy(data);
  store->leave(turn);
}

struct Retirement {
  void operator()(Data* data) { retire(std::exchange(store, nullptr), data, loss); }

  std::shared_ptr<Store> store;
  std::exception_ptr* loss = nullptr;
};

void take_over_home(const Data& data) {
  Store& store = data.store();
  const Layout& layout = data.layout();
  if (layout.home_memory != MemoryId::host && !layout.settled) store.memory(layout.home_memory).device().synchronize();
  while (const auto other = store.registered_ranges().claim(data)) {
    if (other->end.node == nullptr || !detail::may_wait()) {
      throw UsageError(fmt::format(
          "{} overlaps {}, and not both are read-only: let the first go, or split one handle over all of the memory",
          data.name(), other->name));
    }
    store.stalls().wait({"a wait for the memory of", other->name, {other->end}}, detail::kNever, [&](auto time) {
      return detail::poll_until(time, [&] { return detail::Node::has_finished(other->end); });
    });
  }
}

}  // namespace

Handle::Handle(const std::shared_ptr<Store>& store, Layout layout, std::string name) {
  name = name.empty() ? fmt::format("handle {}", store->next_serial()) : fmt::format("handle '{}'", name);
  auto made = std::make_unique<Data>(*store, std::move(layout), std::move(name));
  take_over_home(*made);
  data_ = std::shared_ptr<Data>(made.release(), Retirement{store});
}

void Handle::close() {
  std::exception_ptr loss;
  auto* const retirement = std::get_deleter<Retirement>(data_);
  if (retirement != nullptr && data_.use_count() == 1) retirement->loss = &loss;
  data_.reset();
  if (loss) std::rethrow_exception(loss);
}

const std::string& Handle::name() const { return detail::require(data_.get()).name(); }
std::size_t Handle::bytes() const { return detail::require(data_.get()).bytes(); }
const Layout& Handle::description() const { return detail::require(data_.get()).layout(); }

Data& detail::require(Data* data) {
  if (data == nullptr) throw UsageError("the handle is empty: it was default-constructed or moved from");
  return *data;
}

}  // namespace smlease
