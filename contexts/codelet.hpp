#pragma once

#include <smlease/contexts/any_codelet.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#pragma GCC visibility push(default)

namespace smlease {

/// A function for one kind of worker, which takes the task and then `Parameters`.
template <class TaskKind, class Function, class... Parameters>
struct Body {
  Function function;  ///< The function or lambda, which the codelet keeps.
};

namespace detail {

template <class TaskKind, class Function, class Result, class First, class... Parameters>
Body<TaskKind, Function, std::decay_t<Parameters>...> deduce_body(Function function,
                                                                  std::function<Result(First, Parameters...)>*) {
  static_assert(std::is_convertible_v<TaskKind&, First>, "a body's first parameter is the task of its kind of worker");
  return {std::move(function)};
}

template <class TaskKind, class Function>
auto make_body(Function function) {
  using Signature = decltype(std::function{function});
  return deduce_body<TaskKind>(std::move(function), static_cast<Signature*>(nullptr));
}

/// Stands in the tuple of a task's values where a parameter is a view.
struct NoValue {};

template <class Parameter, class Argument>
inline constexpr bool kPassesAs = false;

template <class Parameter, class H, Mode M>
inline constexpr bool kPassesAs<Parameter, TypedAccess<H, M>> =
    (M != Mode::read && std::is_same_v<Parameter, typename H::View>) ||
    (reads(M) && std::is_same_v<Parameter, typename H::ConstView>);

}  // namespace detail

/// A codelet's body for a core. It takes a function, or a lambda without `auto` parameters, whose first parameter is a
/// `CpuTask&`. A null function pointer stands for no body.
template <class Function>
[[nodiscard]] auto on_cpu(Function function) {
  return detail::make_body<CpuTask>(std::move(function));
}

/// The same for a body that queues work on a CUDA GPU. Its first parameter is a `CudaTask&`.
template <class Function>
[[nodiscard]] auto on_cuda(Function function) {
  return detail::make_body<CudaTask>(std::move(function));
}

/// The same for a body that queues work on an OpenCL device. Its first parameter is an `OpenClTask&`.
template <class Function>
[[nodiscard]] auto on_opencl(Function function) {
  return detail::make_body<OpenClTask>(std::move(function));
}

/// A named operation with a body for each kind of worker that can run it. Parameters that are views are passed
/// handles; the others are copied at submission. Several workers may run a body at the same time.
template <class... Parameters>
class Codelet : private AnyCodelet {
 public:
  /// What a task stores: a copy of each argument that is not a handle.
  using Values = std::tuple<std::conditional_t<View<Parameters>, detail::NoValue, Parameters>...>;

  /// How many of the parameters are views.
  static constexpr std::size_t kHandles = (std::size_t{View<Parameters>} + ... + 0);

  /// The arguments of one task, sorted into handles and values.
  struct Arguments {
    std::array<Access, kHandles> accesses;  ///< In the order of the parameters.
    Values values;                          ///< Copies of the other arguments.
  };

  template <class... TaskKinds, class... Functions>
  Codelet(std::string name, Body<TaskKinds, Functions, Parameters...>... bodies)
      : AnyCodelet(std::move(name), erase(std::move(bodies)...), value_type(),
                   (std::is_trivially_destructible_v<Functions> && ...)) {}

  using AnyCodelet::name;
  using AnyCodelet::runs_on;
  using AnyCodelet::state;

  /// For `Context::submit`: separates the accesses from the values, and checks both against the parameters.
  template <class... Given>
  [[nodiscard]] static Arguments sort(Given&&... given) {
    static_assert(sizeof...(Given) == sizeof...(Parameters), "the codelet takes another number of arguments");
    std::array<Access, kHandles> accesses{};
    [[maybe_unused]] Access* next = accesses.data();
    Values values{keep<Parameters>(std::forward<Given>(given), next)...};
    return {accesses, std::move(values)};
  }

 private:
  template <class Parameter, class Given>
  static auto keep(Given&& given, [[maybe_unused]] Access*& next) {
    if constexpr (View<Parameter>) {
      static_assert(detail::kPassesAs<Parameter, std::decay_t<Given>>,
                    "a view is passed an access, such as read(h), to a handle of its layout and element type; "
                    "read(h) needs a view of const elements, and write(h) one of mutable elements");
      *next++ = given;
      return detail::NoValue{};
    } else {
      static_assert(std::is_convertible_v<Given, Parameter>, "an argument does not convert to its parameter's type");
      return static_cast<Parameter>(std::forward<Given>(given));
    }
  }

  template <std::size_t I, class Parameter>
  static decltype(auto) argument(const RunningTask& task) {
    if constexpr (View<Parameter>) {
      constexpr std::array kIsView{View<Parameters>...};
      constexpr auto kViewsBefore = std::count(kIsView.begin(), kIsView.begin() + I, true);
      return Parameter::of(task.operand(kViewsBefore));
    } else {
      return std::get<I>(*static_cast<const Values*>(task.values()));
    }
  }

  template <class TaskKind, class Function, std::size_t... I>
  static void add(Bodies& bodies, Function function, std::index_sequence<I...> /*positions*/) {
    if constexpr (std::is_constructible_v<Function, std::nullptr_t>) {
      if (function == nullptr) return;
    }
    std::get<std::function<void(TaskKind&)>&>(std::tie(bodies.cpu, bodies.cuda, bodies.opencl)) =
        [function = std::move(function)](TaskKind& task) { function(task, argument<I, Parameters>(task)...); };
  }

  template <class... TaskKinds, class... Functions>
  static Bodies erase(Body<TaskKinds, Functions, Parameters...>... typed) {
    Bodies bodies;
    (add<TaskKinds>(bodies, std::move(typed.function), std::index_sequence_for<Parameters...>{}), ...);
    return bodies;
  }

  static detail::ValueType value_type() {
    detail::ValueType type{.alignment = alignof(Values), .move = [](void* to, void* from) {
                             std::construct_at(static_cast<Values*>(to), std::move(*static_cast<Values*>(from)));
                           }};
    type.move_runs_code = !(std::is_trivially_move_constructible_v<Parameters> && ...);
    if constexpr (!std::is_trivially_destructible_v<Values>) {
      type.destroy = [](void* values) { std::destroy_at(static_cast<Values*>(values)); };
    }
    return type;
  }
};

template <class TaskKind, class Function, class... Parameters, class... Others>
Codelet(std::string, Body<TaskKind, Function, Parameters...>, Others...) -> Codelet<Parameters...>;

}  // namespace smlease

#pragma GCC visibility pop
