#pragma once

#include <smlease/partition/ptx/module.hpp>

#include <map>
#include <set>
#include <string_view>

namespace smlease::detail {

/// Which functions of a module call which. A call through a pointer may reach any whose address the module takes.
class CallGraph {
 public:
  using Names = std::set<std::string_view>;

  explicit CallGraph(const PtxModule& module);

  [[nodiscard]] const PtxModule& module() const { return module_; }
  [[nodiscard]] const Names& address_taken() const { return address_taken_; }

  /// Counting `kernel` itself.
  [[nodiscard]] Names reachable_from(std::string_view kernel) const;

 private:
  void add(std::string_view caller, PtxTokens tokens);

  const PtxModule& module_;
  std::map<std::string_view, Names> callees_;
  Names address_taken_;
};

}  // namespace smlease::detail
