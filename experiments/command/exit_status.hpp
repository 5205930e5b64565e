#pragma once

#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>

#include <cstdio>
#include <functional>
#include <iostream>

namespace smlease::experiments {

inline constexpr int kDone = 0;
inline constexpr int kFailed = 1;  ///< A run failed, or a result was wrong.
inline constexpr int kBadInput = 2;

inline int complain(const std::exception& error, int status) {
  std::cerr << "smlease: ";
  for (const std::string_view line : text::words(error.what(), "\n")) std::cerr << text::printable(line) << '\n';
  return status;
}

/// The status that `command` returns, or the one for the error that it throws, which is printed.
inline int run_command_line(const std::function<int()>& command) try {
  const int status = command();
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw Error("cannot write to the standard output");
  return status;
} catch (const UsageError& error) {
  return complain(error, kBadInput);
} catch (const ResourceError& error) {
  return complain(error, kBadInput);
} catch (const std::exception& error) {
  return complain(error, kFailed);
}

}  // namespace smlease::experiments
