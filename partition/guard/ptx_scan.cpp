#include <smlease/partition/guard/flow_scan.hpp>
#include <smlease/partition/guard/ptx_scan.hpp>
#include <smlease/partition/protocol.hpp>
#include <smlease/partition/ptx/module.hpp>

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <set>
#include <span>

namespace smlease {
namespace {

using detail::PtxFunction;
using detail::PtxModule;
using detail::PtxToken;
using Tokens = std::span<const PtxToken>;
using Names = std::set<std::string_view>;

constexpr std::string_view kReadsGrid =
    "reads blockIdx or gridDim outside its own body, such as in a helper function or through cooperative groups. That "
    "would give the physical grid: pass the values in as arguments";
constexpr std::string_view kSynchronisesGrid =
    "uses a grid group. Virtual blocks do not all run at once, so they cannot wait for each other: split the kernel";
constexpr std::string_view kUsesClusters = "uses thread block clusters, and virtual blocks run one by one on any SM";
constexpr std::string_view kLaunchesChild = "launches a child kernel, which would run outside the lease";
constexpr std::string_view kExits = "uses the instruction exit, which would end later virtual blocks too: use return";
constexpr std::string_view kUsesBarrier =
    "may use named barrier 1, which SMLEASE_BEGIN takes: give named barriers constant numbers from 2 up";
constexpr std::string_view kRelinquishes =
    "gives up the right to allocate tensor memory, which later virtual blocks need: leave out relinquish_alloc_permit";
constexpr std::string_view kLacksBegin = "has SMLEASE_KERNEL_ARGS but no SMLEASE_BEGIN";
constexpr std::string_view kCallsUnseen =
    "calls a function that is compiled separately, so its use of blockIdx cannot be checked: define it in this file";

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

std::string_view text_at(Tokens tokens, std::size_t index) { return index < tokens.size() ? tokens[index].text : ""; }

/// Why a marked kernel must not have the token at `index`; empty if it may.
std::string_view objection_to(Tokens tokens, std::size_t index) {
  const PtxToken& token = tokens[index];
  const std::string_view text = token.text;
  if (starts_with_any(text, {"%ctaid", "%nctaid"})) return text_at(tokens, index - 1) == ".pred" ? "" : kReadsGrid;
  if (text.starts_with("%envreg")) return kSynchronisesGrid;
  if (starts_with_any(text, {"%cluster", "%nclusterid", "%is_explicit_cluster", "barrier.cluster", "mapa.",
                             "clusterlaunchcontrol.", ".reqnctapercluster", ".explicitcluster"})) {
    return kUsesClusters;
  }
  if (text == "exit" && token.in_inline_asm) return kExits;
  if (text.starts_with("tcgen05.relinquish_alloc_permit")) return kRelinquishes;
  if (starts_with_any(text, {"bar.", "barrier."}) && !text.starts_with("bar.warp") && !token.is_ours) {
    const bool has_result = text.find(".red.") != std::string_view::npos;
    const std::string_view number = text_at(tokens, index + (has_result ? 3 : 1));
    if (number == "1" || number.find_first_not_of("0123456789") != std::string_view::npos) return kUsesBarrier;
  }
  return "";
}

std::string_view objection_to_undefined(std::string_view name) {
  if (starts_with_any(name, {"cudaLaunchDevice", "cudaGetParameterBuffer", "__cudaCDP"})) return kLaunchesChild;
  return Names{"vprintf", "malloc", "free", "__assertfail"}.contains(name) ? "" : kCallsUnseen;
}

std::string demangle(std::string_view name) {
  const std::string mangled(name);
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), &std::free);
  return plain && name.starts_with("_Z") ? plain.get() : mangled;
}

class CallGraph {
 public:
  explicit CallGraph(const PtxModule& module) : module_(module) {
    add("", module.outside_functions);
    for (const auto& [name, function] : module.functions) add(name, function.tokens);
  }

  /// Counting `kernel` itself. A call through a pointer may reach any function whose address the module takes.
  [[nodiscard]] Names reachable_from(std::string_view kernel) const {
    Names reached;
    for (std::vector open{kernel}; !open.empty();) {
      const std::string_view name = open.back();
      open.pop_back();
      if (!reached.insert(name).second) continue;
      for (const std::string_view callee : callees_.at(name)) {
        if (module_.functions.contains(callee)) {
          open.push_back(callee);
        } else {
          open.insert(open.end(), address_taken_.begin(), address_taken_.end());
        }
      }
    }
    return reached;
  }

 private:
  void add(std::string_view caller, Tokens tokens) {
    Names& callees = callees_[caller];
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      if (tokens[i].text == "call" || tokens[i].text == "call.uni") {
        if (text_at(tokens, ++i) == "(") i += 4;  // `(result), callee`
        callees.insert(text_at(tokens, i));
      } else if (const auto named = module_.functions.find(tokens[i].text); named != module_.functions.end()) {
        if (!named->second.is_kernel) address_taken_.insert(named->first);
      }
    }
  }

  const PtxModule& module_;
  std::map<std::string_view, Names> callees_;
  Names address_taken_;
};

bool is_marked(const PtxFunction& function) {
  return std::ranges::find(function.tokens, "smlease_marked", &PtxToken::text) != function.tokens.end();
}

/// The name alone may have the type in a template's arguments.
bool has_marked_arguments(std::string_view name, const PtxFunction& kernel) {
  const auto is_first = [](const PtxToken& token) { return token.text.ends_with("_param_0"); };
  const auto first = static_cast<std::size_t>(std::ranges::find_if(kernel.tokens, is_first) - kernel.tokens.begin());
  return name.find("7smlease6detail7Attempt") != std::string_view::npos &&
         text_at(kernel.tokens, first + 2) == std::to_string(sizeof(detail::Attempt));
}

detail::Objections objections_to(const PtxModule& module, std::string_view kernel, const Names& reached) {
  if (std::ranges::none_of(reached, [&](std::string_view name) { return is_marked(module.functions.at(name)); })) {
    return has_marked_arguments(kernel, module.functions.at(kernel)) ? detail::Objections{{kLacksBegin, kernel}}
                                                                     : detail::Objections{};
  }
  detail::Objections objections = detail::scan_flow(module, kernel);
  for (const std::string_view name : reached) {
    const PtxFunction& function = module.functions.at(name);
    if (!function.is_defined) objections.emplace(objection_to_undefined(name), name);
    // CUDA's own wrapper is a call only in a debug build, where its barrier's number would never count as a constant.
    if (name.ends_with("14__barrier_syncEj")) continue;
    for (std::size_t i = 0; i < function.tokens.size(); ++i) objections.emplace(objection_to(function.tokens, i), name);
  }
  objections.erase("");
  return objections;
}

}  // namespace

std::vector<std::string> check_marked_kernels(std::string_view ptx) {
  const PtxModule module(ptx);
  const CallGraph graph(module);
  std::vector<std::string> messages;
  for (const auto& [kernel, function] : module.functions) {
    if (!function.is_kernel) continue;
    for (const auto& [objection, place] : objections_to(module, kernel, graph.reachable_from(kernel))) {
      std::string& message = messages.emplace_back("marked kernel " + demangle(kernel) + " ");
      message += objection;
      if (place != kernel) message += " (see " + demangle(place) + ")";
    }
  }
  return messages;
}

}  // namespace smlease
