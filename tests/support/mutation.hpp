#pragma once

#include <smlease/common/error.hpp>

#include <random>
#include <string>
#include <string_view>

namespace smlease::testing {

/// The message of the `UsageError` that `action` throws.
template <class Action>
std::string complaint(const Action& action) {
  try {
    static_cast<void>(action());
  } catch (const UsageError& error) {
    return error.what();
  }
  return "nothing was refused";
}

/// `text` with a few bytes inserted, removed or repeated, for fuzzing parsers.
inline std::string mutated(std::string text, std::mt19937& random) {
  constexpr std::string_view kTelling = "0123456789 \t\n\r,;:.-+eE%#\"'[]{}&*!|<>?\xFF\xEF";
  for (unsigned edits = 1 + random() % 4; edits > 0; --edits) {
    const std::size_t at = random() % (text.size() + 1);
    switch (random() % 3) {
      case 0:
        text.insert(at, 1, kTelling[random() % kTelling.size()]);
        break;
      case 1:
        text.erase(at, 1 + random() % 6);
        break;
      default:
        text.insert(at, text.substr(random() % (text.size() + 1), random() % 12));
    }
  }
  return text;
}

}  // namespace smlease::testing
