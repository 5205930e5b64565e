#include <smlease/partition/ptx/call_graph.hpp>

#include <vector>

namespace smlease::detail {

CallGraph::CallGraph(const PtxModule& module) : module_(module) {
  add("", module.outside_functions);
  for (const auto& [name, function] : module.functions) add(name, function.tokens);
}

CallGraph::Names CallGraph::reachable_from(std::string_view kernel) const {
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

void CallGraph::add(std::string_view caller, PtxTokens tokens) {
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

}  // namespace smlease::detail
