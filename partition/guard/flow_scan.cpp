#include <smlease/partition/guard/flow_scan.hpp>
#include <smlease/partition/ptx/values.hpp>

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>

namespace smlease::detail {
namespace {

constexpr std::string_view kSkipsBarrier =
    "lets some threads finish while others go on to a barrier in another function, such as a helper's __syncthreads() "
    "or a CUB block primitive, which would wait for them for ever. Let all threads run on to it, or decide for the "
    "whole block, as with __syncthreads_or. A loop around it must count from the same value in all threads: add "
    "threadIdx inside";
constexpr std::string_view kSkipsWarpCall =
    "lets some lanes finish while others go on to a named barrier or a *_sync call whose mask names all lanes, which "
    "would wait for them. Take the mask from __ballot_sync before they part, or decide for the whole warp: put "
    "__any_sync(~0U, ...) around the condition of the branch or loop, and test it again inside";

/// What an instruction, or anything in a function, can do.
using Effects = unsigned;
constexpr Effects kBlockBarrier = 1;  // Not one of the body's own, which threads that have finished answer.
constexpr Effects kWarpBarrier = 2;   // Waits for all lanes of its warp that have not exited.
constexpr Effects kGlobalWrite = 4;
constexpr Effects kYield = 8;
constexpr Effects kMemory = 16;  // Any use of global or shared memory.

struct Summary {
  Effects effects = 0;
  PtxValue result{};
  Objections objections{};
  bool is_short = false;
};

class Scanner {
 public:
  explicit Scanner(const CallGraph& graph) : graph_(graph), module_(graph.module()) {}

  const Summary& summary_of(std::string_view name, const std::vector<PtxValue>& arguments);

 private:
  const CallGraph& graph_;
  const PtxModule& module_;
  std::map<std::pair<std::string_view, std::vector<PtxValue>>, Summary> summaries_;
};

/// One function, for given arguments.
class FunctionScan {
 public:
  FunctionScan(Scanner& scanner, std::string_view name, const PtxFunction& function,
               std::span<const PtxValue> arguments)
      : scanner_(scanner),
        name_(name),
        code_(function),
        scope_(find_scope()),
        values_(code_, scope_, arguments,
                [this](const PtxInstruction& call, const PtxValues& values) { return callee(call, values).result; }) {
    summary_.result = values_.returned();
    for (const PtxInstruction& instruction : code_.instructions) effects_.push_back(examine(instruction));
    for (const int instruction : scope_) summary_.effects |= effects_[instruction];
    for (const int branch : scope_) {
      const Divergence divergence = values_.divergence_of_branch(branch);
      if (divergence != Divergence::none && skips_barrier(branch, kBlockBarrier)) object(kSkipsBarrier);
      if (divergence == Divergence::lanes && skips_barrier(branch, kWarpBarrier)) object(kSkipsWarpCall);
      if (divergence != Divergence::none) check_yields_beside_writes(branch);
    }
    check_yields_after_writes();
    if (acts_outside()) object(kActsOutside);
    summary_.is_short = is_short(function);
  }

  [[nodiscard]] const Summary& summary() const { return summary_; }

 private:
  enum class Passes : std::uint8_t { never, sometimes, always };

  /// The body if the function holds one, and else all of it.
  [[nodiscard]] std::vector<int> find_scope() const {
    const std::vector<int> bodies = code_.find("smlease_body");
    return code_.reach(bodies.empty() ? std::vector{0} : bodies);
  }

  [[nodiscard]] const Summary& callee(const PtxInstruction& call, const PtxValues& values) const {
    // `call (result), function, (arguments)`, where the result may be missing.
    const std::size_t at = call.operands.size() < 3 ? 0 : 1;
    std::vector<PtxValue> arguments;
    if (call.operands.size() > at + 1) {
      for (const int name : call.operands[at + 1].names) arguments.push_back(values.of(name));
    }
    const bool is_named = !call.operands.empty() && !call.operands[at].names.empty();
    return scanner_.summary_of(is_named ? code_.names[call.operands[at].names[0]] : "", arguments);
  }

  Effects examine(const PtxInstruction& instruction) {
    const std::vector<PtxOperand>& operands = instruction.operands;
    if (instruction.is_ours) return 0;
    if (instruction.is("smlease_yield")) return kYield;
    if (instruction.is("call")) {
      const Summary& summary = callee(instruction, values_);
      summary_.objections.insert(summary.objections.begin(), summary.objections.end());
      return summary.effects;
    }
    if (operands.empty()) return 0;
    if (instruction.is_any({"shfl.sync", "vote.sync", "match", "redux.sync", "bar.warp.sync"})) {
      return static_cast<std::int32_t>(values_.constant(operands.back()).value_or(0)) == -1 ? kWarpBarrier : 0;
    }
    if (instruction.is_any({"bar", "barrier"})) {
      const bool counts_threads = operands.size() > (instruction.has(".red") ? 3 : 1);
      return counts_threads ? kMemory | kWarpBarrier : kBlockBarrier;
    }
    const auto is_local = [&](const PtxOperand& operand) { return values_.of(operand).space == Space::local; };
    if (instruction.has(".tensor") && std::ranges::any_of(operands, is_local)) object(kCopiesTensorMap);

    if (instruction.is_any({"sust", "sured", "multimem.st", "multimem.red"})) return kMemory | kGlobalWrite;
    const Space space = values_.space_of(instruction);
    const bool writes = instruction.is_any({"st", "atom", "red", "wmma.store"}) || instruction.has(".global.shared");
    if (space == Space::global && writes) return kMemory | kGlobalWrite;
    return space == Space::global || space == Space::shared ? kMemory : 0;
  }

  [[nodiscard]] bool any_has(const std::vector<int>& instructions, Effects effects) const {
    return std::ranges::any_of(instructions, [&](int instruction) { return (effects_[instruction] & effects) != 0; });
  }

  /// Whether a thread passes a `barrier` on its way from `start` to `goal`.
  [[nodiscard]] Passes passes(int start, int goal, Effects barrier) const {
    std::vector<int> way = code_.reach({start}, [&](int i) { return i == goal || (effects_[i] & barrier) != 0; });
    if (std::erase(way, goal) == 0) return Passes::always;
    return any_has(way, barrier) ? Passes::sometimes : Passes::never;
  }

  /// Whether one way from `branch` leaves out a `barrier` of another, and can go on to the end without any. If a later
  /// one waited there, the original too would be right only where all threads take the same way.
  [[nodiscard]] bool skips_barrier(int branch, Effects barrier) const {
    const std::optional<int> reconvergence = code_.post_dominator(branch);
    if ((summary_.effects & barrier) == 0 || !reconvergence) return false;
    std::set<Passes> ways;
    for (const int next : code_.instructions[branch].next) {
      if (code_.post_dominator(next)) ways.insert(passes(next, *reconvergence, barrier));
    }
    return ways.size() > 1 && passes(*reconvergence, code_.end(), barrier) != Passes::always;
  }

  void check_yields_after_writes() {
    std::vector<int> after_writes;
    for (const int instruction : scope_) {
      if ((effects_[instruction] & kGlobalWrite) == 0) continue;
      std::ranges::copy(code_.instructions[instruction].next, std::back_inserter(after_writes));
    }
    refuse_yield_among(code_.reach(after_writes));
  }

  /// Threads that write and return make it as wrong to drop the block as if the others had written.
  void check_yields_beside_writes(int branch) {
    if ((summary_.effects & kYield) == 0) return;
    const std::optional<int> reconvergence = code_.post_dominator(branch);
    const auto until_yield = [&](int start) {
      std::vector<int> way = code_.reach({start}, [&](int i) { return i == reconvergence || effects_[i] == kYield; });
      std::erase(way, reconvergence);
      return way;
    };
    for (const int one : code_.instructions[branch].next) {
      const std::vector<int> way = until_yield(one);
      if (!any_has(way, kGlobalWrite) || any_has(way, kYield)) continue;
      for (const int other : code_.instructions[branch].next) refuse_yield_among(until_yield(other));
    }
  }

  void refuse_yield_among(const std::vector<int>& instructions) {
    const auto yield = std::ranges::find_if(instructions, [&](int i) { return (effects_[i] & kYield) != 0; });
    if (yield == instructions.end()) return;
    const std::string_view next = code_.instructions[*yield + 1].opcode;
    summary_.objections.emplace(kYieldsAfterWrite, next.starts_with("smlease_line_") ? next : name_);
  }

  [[nodiscard]] bool acts_outside() const {
    if (code_.find("smlease_marked").empty()) return false;
    const std::vector<int> before = code_.reach({0}, [&](int i) { return code_.instructions[i].is("smlease_marked"); });
    const std::vector<int> after = code_.reach(code_.find("smlease_left"));
    constexpr Effects kVisible = kMemory | kBlockBarrier;
    return std::ranges::count(before, code_.end()) > 0 || any_has(before, kVisible) || any_has(after, kVisible) ||
           has_hoisted_load();
  }

  /// Whether the compiler has moved a load of the body into the workers' own code, which has no read-only ones.
  [[nodiscard]] bool has_hoisted_load() const {
    const auto is_body = [&](int i) { return code_.instructions[i].is("smlease_body"); };
    return std::ranges::any_of(code_.reach(code_.find("smlease_workers"), is_body), [&](int i) {
      const PtxInstruction& instruction = code_.instructions[i];
      return instruction.is_any({"tex", "tld4"}) || (instruction.has(".nc") && (effects_[i] & kMemory) != 0);
    });
  }

  /// The direct form reads the grid's size only if the body uses it, as a loop over the grid does.
  [[nodiscard]] bool is_short(const PtxFunction& function) const {
    constexpr std::size_t kMostInstructions = 250;
    if (scope_.size() > kMostInstructions) return false;
    return std::ranges::count(function.tokens, "%nctaid.x", &PtxToken::text) > 0 ||
           std::ranges::none_of(scope_,
                                [this](int i) { return code_.instructions[i].is("bra") && code_.is_in_cycle(i); });
  }

  void object(std::string_view objection) { summary_.objections.emplace(objection, name_); }

  Scanner& scanner_;
  std::string_view name_;
  PtxCode code_;
  std::vector<int> scope_;
  PtxValues values_;
  std::vector<Effects> effects_;
  Summary summary_;
};

// A recursive call finds the summary still empty.
const Summary& Scanner::summary_of(std::string_view name, const std::vector<PtxValue>& arguments) {
  const auto [place, is_new] = summaries_.try_emplace({name, arguments});
  const auto function = module_.functions.find(name);
  if (!is_new) return place->second;
  if (function == module_.functions.end()) {  // A call through a pointer.
    place->second.result = {Divergence::lanes};
    for (const std::string_view target : graph_.address_taken()) {
      const Summary& summary = summary_of(target, arguments);
      place->second.effects |= summary.effects;
      place->second.objections.insert(summary.objections.begin(), summary.objections.end());
    }
  } else if (function->second.is_defined) {
    place->second = FunctionScan(*this, name, function->second, arguments).summary();
  } else if (name == "malloc" || name == "free") {
    place->second.effects = kMemory | kGlobalWrite;
  } else if (name != "__assertfail") {
    place->second.effects = kMemory;
  }
  return place->second;
}

}  // namespace

FlowFindings scan_flow(const CallGraph& graph, std::string_view kernel) {
  Scanner scanner(graph);
  const Summary& summary = scanner.summary_of(kernel, {});
  return {summary.objections, summary.is_short};
}

}  // namespace smlease::detail
