#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#pragma GCC visibility push(default)

namespace smlease::text {

/// A whole file. Throws `UsageError` if it cannot be read or is longer than `most_bytes`.
[[nodiscard]] std::string read_file(const std::string& path, std::size_t most_bytes);

/// The lines of UTF-8 text that hold more than white space, with any line ends and without a byte-order mark. It
/// refers to the text and the name.
class Lines {
 public:
  static constexpr std::size_t kLongest = 1U << 20U;

  /// Throws `UsageError` if it is not text.
  Lines(std::string_view text, std::string_view name);

  [[nodiscard]] std::optional<std::string_view> next();
  /// Of the line last returned, from 1.
  [[nodiscard]] std::size_t number() const { return number_; }

  /// Throws `UsageError` with the name and the line, by default the one last returned.
  [[noreturn]] void fail(std::string_view cause, std::optional<std::size_t> line = {}) const;

 private:
  std::string_view rest_;
  std::string_view name_;
  std::size_t number_ = 0;
};

}  // namespace smlease::text

#pragma GCC visibility pop
