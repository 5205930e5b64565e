#include <smlease/interfaces/handle.hpp>

#include <smlease/common/error.hpp>
#include <smlease/interfaces/store.hpp>

#include <fmt/core.h>

#include <cstdio>
#include <utility>

namespace smlease {
namespace {

using detail::Data;
using detail::Store;
using detail::Turn;

// Tasks point to their data without counting references, so the data goes in a turn of its own, after them all.
void retire(const std::shared_ptr<Store>& store, Data* data) {
  const auto in_turn = [store, data](Turn& turn) {
    try {
      data->bring_home();
    } catch (const std::exception& error) {
      fmt::print(stderr, "smlease: {} could not be brought home: {}\n", data->name(), error.what());
    }
    delete data;
    store->leave(turn);
  };
  const Access everything{data, Mode::read_write};
  if (detail::may_wait()) {
    Turn& turn = store->queue_up({&everything, 1});
    store->await(turn);
    in_turn(turn);
  } else {
    static_cast<void>(store->queue_up({&everything, 1}, in_turn));
  }
}

}  // namespace

Handle::Handle(const std::shared_ptr<Store>& store, Layout layout, std::string name) {
  name = name.empty() ? fmt::format("handle {}", store->next_serial()) : fmt::format("handle '{}'", name);
  data_.reset(new Data(*store, std::move(layout), std::move(name)),
              [keep = store](Data* data) mutable { retire(std::exchange(keep, nullptr), data); });
}

const std::string& Handle::name() const { return detail::require(data_.get()).name(); }
std::size_t Handle::bytes() const { return detail::require(data_.get()).bytes(); }
std::span<const std::size_t> Handle::shape() const { return detail::require(data_.get()).layout().shape; }

Data& detail::require(Data* data) {
  if (data == nullptr) throw UsageError("the handle is empty: it was default-constructed or moved from");
  return *data;
}

}  // namespace smlease
