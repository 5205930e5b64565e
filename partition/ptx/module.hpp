#pragma once

#include <map>
#include <string_view>
#include <vector>

namespace smlease::detail {

/// A word or a punctuation mark.
struct PtxToken {
  std::string_view text;
  bool in_inline_asm = false;
  bool is_ours = false;  ///< Its line ends with the comment `// smlease`.
};

struct PtxFunction {
  bool is_kernel = false;
  bool is_defined = false;
  std::vector<PtxToken> tokens;  ///< All that follows the name.
};

/// PTX, split as far as finding out what calls what needs. It refers to the text.
struct PtxModule {
  explicit PtxModule(std::string_view ptx);

  std::map<std::string_view, PtxFunction> functions;
  std::vector<PtxToken> outside_functions;
};

}  // namespace smlease::detail
