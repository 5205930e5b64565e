#pragma once

#include <smlease/interfaces/handle.hpp>

#include <type_traits>
#include <utility>

namespace smlease {

namespace detail {

struct Turn;

/// The host's access to one handle, from when its contents are in the host's memory until destruction.
class Hold {
 public:
  Hold(Handle handle, Mode mode);
  Hold(Hold&& other) noexcept : handle_(std::move(other.handle_)), turn_(std::exchange(other.turn_, nullptr)) {}
  Hold& operator=(Hold&&) = delete;
  ~Hold() { release(); }

  [[nodiscard]] Operand operand() const;
  void release() noexcept;

 private:
  Handle handle_;
  Turn* turn_ = nullptr;
};

}  // namespace detail

/// A view of a handle's contents on the host. Later tasks that conflict with it wait until it is released.
template <class V>
class [[nodiscard]] Acquired : public V {
 public:
  explicit Acquired(detail::Hold hold) : V(view_of(hold.operand())), hold_(std::move(hold)) {}

  /// Ends the access before the end of the scope. The view must not be used afterwards.
  void release() noexcept { hold_.release(); }

 private:
  static V view_of(const Operand& operand) {
    if constexpr (View<V>) {
      return V::of(operand);
    } else {
      return operand;
    }
  }

  detail::Hold hold_;
};

/// Waits for the earlier tasks that conflict with the access, and brings the contents to the host. Throws the
/// `TaskError` of a task that failed to produce them.
template <class H, Mode M>
auto acquire(TypedAccess<H, M> access) {
  return Acquired<std::conditional_t<writes(M), typename H::View, typename H::ConstView>>({access.handle, M});
}

}  // namespace smlease
