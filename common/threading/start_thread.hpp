#pragma once

#include <future>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// What the thread with this id is called if one of the functions below has started it. Threads inherit names, so the
/// id is a part of it.
[[nodiscard]] std::string own_thread_name(int thread);

void name_own_thread();

template <class Body>
[[nodiscard]] auto on_named_thread(Body&& body) {
  return [body = std::forward<Body>(body)]() mutable {
    name_own_thread();
    return body();
  };
}

[[noreturn]] void throw_out_of_threads(std::string_view purpose, const std::system_error& error);

/// Throws `ResourceError` if the system has no thread to give. `purpose` completes "cannot start a thread".
template <class Body>
[[nodiscard]] std::thread start_thread(std::string_view purpose, Body&& body) try {
  return std::thread(on_named_thread(std::forward<Body>(body)));
} catch (const std::system_error& error) {
  throw_out_of_threads(purpose, error);
}

/// The same for `std::async`.
template <class Body>
[[nodiscard]] auto start_async(std::string_view purpose, Body&& body) try {
  return std::async(std::launch::async, on_named_thread(std::forward<Body>(body)));
} catch (const std::system_error& error) {
  throw_out_of_threads(purpose, error);
}

}  // namespace smlease::detail

#pragma GCC visibility pop
