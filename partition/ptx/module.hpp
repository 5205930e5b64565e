#pragma once

#include <initializer_list>
#include <map>
#include <span>
#include <string_view>
#include <vector>

namespace smlease::detail {

/// A word or a punctuation mark.
struct PtxToken {
  std::string_view text;
  bool in_inline_asm = false;
  bool is_ours = false;  ///< Its line ends with the comment `// smlease`.
};

using PtxTokens = std::span<const PtxToken>;

/// Empty beyond the end.
[[nodiscard]] inline std::string_view text_at(PtxTokens tokens, std::size_t index) {
  return index < tokens.size() ? tokens[index].text : "";
}

[[nodiscard]] bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes);

struct PtxFunction {
  /// Whether a token that is not ours starts with one of `prefixes`.
  [[nodiscard]] bool has_any(std::initializer_list<std::string_view> prefixes) const;
  /// `token` must be the text of one of `tokens`.
  [[nodiscard]] PtxTokens tokens_after(std::string_view token) const;
  /// The opening brace of a function that is defined.
  [[nodiscard]] std::string_view body_start() const;

  bool is_kernel = false;
  bool is_defined = false;
  std::string_view name;
  std::string_view text;         ///< Of a definition, from its linkage to its closing brace.
  std::vector<PtxToken> tokens;  ///< All that follows the name.
};

/// PTX, split as far as finding out what calls what needs. It refers to the text.
struct PtxModule {
  explicit PtxModule(std::string_view ptx);

  int architecture = 0;  ///< Such as 90.
  std::map<std::string_view, PtxFunction> functions;
  std::vector<PtxToken> outside_functions;
};

}  // namespace smlease::detail
