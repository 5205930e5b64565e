#include <smlease/interfaces/handle.hpp>

#include <smlease/common/error.hpp>
#include <smlease/interfaces/store.hpp>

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
  const detail::ThreadRole* const role = detail::ThreadRole::current();
  return role != nullptr && std::ranges::count(role->accesses(), data, &Access::data) > 0;
}

// Tasks point to their data without counting references, so the data goes in a turn of its own, after them all.
void retire(const std::shared_ptr<Store>& store, Data* data) {
  const auto brought_home = [data] {
    try {
      return data->bring_home();
    } catch (const std::exception& error) {
      fmt::print(stderr, "smlease: {} could not be brought home: {}\n", data->name(), error.what());
      return true;
    }
  };
  const Access everything{data, Mode::read_write};
  if (!detail::may_wait() || is_used_by_this_thread(data)) {
    return store->queue_step({everything},
                             [store, brought_home, owned = std::shared_ptr<Data>(data)] { return brought_home(); });
  }
  Turn& turn = store->queue_up(everything);
  store->stalls().wait(
      data->name(), [&](const detail::Node& node) { return &node == &turn; },
      [&](auto deadline) { return store->await(turn, deadline); });
  if (!brought_home()) detail::poll_until(detail::kNever, brought_home);
  delete data;
  store->leave(turn);
}

}  // namespace

Handle::Handle(const std::shared_ptr<Store>& store, Layout layout, std::string name) {
  name = name.empty() ? fmt::format("handle {}", store->next_serial()) : fmt::format("handle '{}'", name);
  data_ = std::shared_ptr<Data>(new Data(*store, std::move(layout), std::move(name)),
                                [keep = store](Data* data) mutable { retire(std::exchange(keep, nullptr), data); });
}

const std::string& Handle::name() const { return detail::require(data_.get()).name(); }
std::size_t Handle::bytes() const { return detail::require(data_.get()).bytes(); }
const Layout& Handle::description() const { return detail::require(data_.get()).layout(); }

Data& detail::require(Data* data) {
  if (data == nullptr) throw UsageError("the handle is empty: it was default-constructed or moved from");
  return *data;
}

}  // namespace smlease
