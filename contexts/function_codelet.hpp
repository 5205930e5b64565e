#pragma once

#include <smlease/contexts/codelet.hpp>
#include <smlease/contexts/task.hpp>

#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>

#pragma GCC visibility push(default)

// The codelet behind a task that is submitted as a plain function. The function is its first argument.
namespace smlease::detail {

/// What a function is passed for an argument of `submit`.
template <class Given>
struct ParameterFor {
  using Type = Given;
};
template <class H, Mode M>
struct ParameterFor<TypedAccess<H, M>> {
  using Type = std::conditional_t<M == Mode::read, typename H::ConstView, typename H::View>;
};

template <class T>
inline constexpr bool kIsCodelet = false;
template <class... Parameters>
inline constexpr bool kIsCodelet<Codelet<Parameters...>> = true;

template <class T>
concept PlainFunction = !kIsCodelet<T> && !std::same_as<T, TaskOptions>;

/// Such as "main::<lambda>", from what `signature_with` gives. Later ones of the same name get a number.
[[nodiscard]] std::string name_for_function(std::string_view signature);

template <class Function>
[[nodiscard]] const char* signature_with() {
  return __PRETTY_FUNCTION__;
}

template <class TaskKind, class Function, class... Parameters>
[[nodiscard]] auto body_calling() {
  constexpr auto call = [](TaskKind& task, const Function& function, const Parameters&... parameters) {
    if constexpr (std::invocable<const Function&, const Parameters&...>) {
      function(parameters...);
    } else {
      function(task, parameters...);
    }
  };
  return Body<TaskKind, std::remove_const_t<decltype(call)>, Function, Parameters...>{call};
}

/// The second form is tried only if the first does not fit.
template <class Function, class... Parameters>
concept CallableOnACore = std::invocable<const Function&, const Parameters&...> ||
                          std::invocable<const Function&, CpuTask&, const Parameters&...>;

template <class Function, class... Parameters>
[[nodiscard]] auto body_for() {
  if constexpr (CallableOnACore<Function, Parameters...>) {
    return body_calling<CpuTask, Function, Parameters...>();
  } else if constexpr (std::invocable<const Function&, CudaTask&, const Parameters&...>) {
    return body_calling<CudaTask, Function, Parameters...>();
  } else {
    static_assert(std::invocable<const Function&, OpenClTask&, const Parameters&...>,
                  "the function must not be mutable, and takes a task or none, and then a parameter for each argument: "
                  "a view for an access, of const elements for read(h)");
    return body_calling<OpenClTask, Function, Parameters...>();
  }
}

template <class Function, class... Parameters>
[[nodiscard]] const Codelet<Function, Parameters...>& function_codelet() {
  // Never destroyed, since a static object's destructor may submit.
  static const auto& codelet = *new Codelet<Function, Parameters...>(name_for_function(signature_with<Function>()),
                                                                     body_for<Function, Parameters...>());
  return codelet;
}

template <class Function, class... Given>
[[nodiscard]] const auto& codelet_for() {
  return function_codelet<Function, typename ParameterFor<std::decay_t<Given>>::Type...>();
}

}  // namespace smlease::detail

#pragma GCC visibility pop
