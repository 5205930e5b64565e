#include <smlease/contexts/function_codelet.hpp>

#include <fmt/core.h>

#include <cctype>
#include <map>
#include <mutex>

namespace smlease::detail {
namespace {

// Leaves out the parentheses that follow a name, with all that is in them.
std::string without_parameters(std::string_view type) {
  std::string name;
  int depth = 0;
  for (const char c : type) {
    const bool after_name = !name.empty() && std::isalnum(static_cast<unsigned char>(name.back())) != 0;
    if (c == '(' && (depth > 0 || after_name)) ++depth;
    if (depth == 0) name += c;
    if (c == ')' && depth > 0) --depth;
  }
  return name;
}

}  // namespace

// GCC and Clang both end the signature with "Function = TYPE]". Timings are kept by name, so the names must differ.
std::string name_for_function(std::string_view signature) {
  constexpr std::string_view kBefore = "Function = ";
  signature.remove_prefix(signature.find(kBefore) + kBefore.size());
  signature.remove_suffix(1);
  const std::string name = without_parameters(signature);

  static std::mutex mutex;
  static auto& uses = *new std::map<std::string, int>;
  const std::scoped_lock lock(mutex);
  const int number = ++uses[name];
  return number == 1 ? name : fmt::format("{} {}", name, number);
}

}  // namespace smlease::detail
