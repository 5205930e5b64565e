// Users' words and numbers. Nothing here depends on the locale.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::text {

[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] std::string lower(std::string_view text);

/// The runs of characters that are not among `separators`.
[[nodiscard]] std::vector<std::string_view> words(std::string_view text, std::string_view separators);

/// The value of a text that is one decimal number. It may be infinite or NaN.
[[nodiscard]] std::optional<double> to_number(std::string_view text);

/// The same as a spreadsheet shows it: with '.' or ',' as its decimal `mark`, and perhaps its thousands set apart by
/// the other, a space or an apostrophe. "1,250" has a value with either mark.
[[nodiscard]] std::optional<double> to_number(std::string_view text, char mark);

/// Valid UTF-8 on one line: stray bytes, and control and invisible characters, are spelled as escapes.
[[nodiscard]] std::string printable(std::string_view text);

/// `text` for a message: shortened, printable and in quotes.
[[nodiscard]] std::string quote(std::string_view text);

/// `text` as part of a file's name: with a hyphen for each space and each punctuation mark but the underscore.
[[nodiscard]] std::string file_name(std::string text);

/// Such as "unknown key 'sedonds'; did you mean 'seconds'? Known: name, seconds".
[[nodiscard]] std::string unknown(std::string_view what, std::string_view name, const std::vector<std::string>& known);

/// Whether JSON is nested deeper than any file of ours. nlohmann-json has no such limit, and copies by recursion.
[[nodiscard]] bool nested_too_deep(std::string_view json);
inline constexpr int kDeepestJson = 64;

}  // namespace smlease::text

#pragma GCC visibility pop
