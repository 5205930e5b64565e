#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace smlease::text {

/// A text file with "\n" line ends and no byte-order mark, however it was saved. UTF-16 becomes UTF-8. Throws
/// `UsageError` for a file that cannot be read or is longer than `most_bytes`.
[[nodiscard]] std::string read_file(const std::string& path, std::size_t most_bytes);

/// The same for bytes in memory. `name` is for messages.
[[nodiscard]] std::string normalise(std::string bytes, std::string_view name);

/// The lines of a text that hold more than white space.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  [[nodiscard]] std::optional<std::string_view> next();
  /// Of the line last returned, from 1.
  [[nodiscard]] std::size_t number() const { return number_; }

 private:
  std::string_view rest_;
  std::size_t number_ = 0;
};

[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] std::string lower(std::string_view text);

/// The runs of characters that are not among `separators`.
[[nodiscard]] std::vector<std::string_view> words(std::string_view text, std::string_view separators);

/// The value of a text that is one decimal number, in any locale. It may be infinite or NaN.
[[nodiscard]] std::optional<double> to_number(std::string_view text);

/// `text` in quotes for a message: shortened, and without control characters.
[[nodiscard]] std::string quote(std::string_view text);

/// Such as "unknown key 'sedonds'; did you mean 'seconds'? Known: name, seconds".
[[nodiscard]] std::string unknown(std::string_view what, std::string_view name, const std::vector<std::string>& known);

}  // namespace smlease::text
