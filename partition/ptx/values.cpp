#include <smlease/partition/ptx/values.hpp>

#include <algorithm>
#include <set>
#include <string>
#include <utility>

namespace smlease::detail {
namespace {

constexpr int kWarp = 32;
constexpr int kLaneBits = 5;
/// How many definitions are followed back from an operand. They can form a cycle.
constexpr int kDeepest = 8;

bool is_copy(const PtxInstruction& instruction) {
  return instruction.is_any({"mov", "cvt"}) && instruction.operands.size() == 2;
}

bool ends_a_warp(long long index) { return (index & (kWarp - 1)) == kWarp - 1; }

PtxValue join(PtxValue a, PtxValue b) { return {std::max(a.divergence, b.divergence), std::max(a.space, b.space)}; }

PtxValue initial_value(std::string_view name, std::span<const PtxValue> arguments) {
  if (name == "%tid.x" || name == "%laneid") return {Divergence::index};
  if (name == "%tid.y" || name == "%tid.z" || name == "%warpid") return {Divergence::warps};
  if (name.starts_with("%lanemask")) return {Divergence::lanes};
  if (name.starts_with("__cudart_")) return {.space = Space::table};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (name.ends_with("_param_" + std::to_string(i))) return arguments[i];
  }
  return {};
}

Space named_space(const PtxInstruction& instruction) {
  if (instruction.has(".global")) return Space::global;
  if (instruction.has(".shared")) return Space::shared;
  return instruction.has(".local") ? Space::local : Space::unknown;
}

}  // namespace

PtxValues::PtxValues(const PtxCode& code, std::span<const int> scope, std::span<const PtxValue> arguments,
                     const CallResult& call_result)
    : code_(code), is_kernel_(arguments.empty()), definitions_(code.names.size()) {
  for (const std::string_view name : code.names) values_.push_back(initial_value(name, arguments));
  for (const PtxInstruction& instruction : code.instructions) {
    for (const int name : instruction.results()) definitions_[name] = &instruction;
  }
  std::vector<Divergence> followed(code.instructions.size());
  for (bool changed = true; std::exchange(changed, false);) {
    for (const PtxInstruction& instruction : code.instructions) {
      const std::span<const int> results = instruction.results();
      if (results.empty()) continue;
      changed |= raise(results, instruction.is("call") ? call_result(instruction, *this) : result_of(instruction));
    }
    for (const int branch : scope) {
      const Divergence divergence = divergence_of_branch(branch);
      if (std::exchange(followed[branch], divergence) != divergence) changed |= raise_chosen_by(branch);
    }
  }
}

PtxValue PtxValues::of(const PtxOperand& operand) const {
  PtxValue value;
  for (const int name : operand.names) value = join(value, values_[name]);
  return value;
}

PtxValue PtxValues::returned() const {
  PtxValue value;
  for (std::size_t name = 0; name < values_.size(); ++name) {
    if (code_.names[name].starts_with("func_retval")) value = join(value, values_[name]);
  }
  return value;
}

Divergence PtxValues::divergence_of_branch(int instruction) const {
  const PtxInstruction& branch = code_.instructions[instruction];
  if (branch.next.size() < 2) return Divergence::none;
  const Divergence divergence = of(branch.is("brx") ? branch.operands.front() : branch.predicate).divergence;
  return divergence == Divergence::index    ? Divergence::lanes
         : divergence == Divergence::summed ? Divergence::none
                                            : divergence;
}

Space PtxValues::space_of(const PtxInstruction& instruction) const {
  const auto address = std::ranges::find_if(instruction.operands, &PtxOperand::is_address);
  if (address == instruction.operands.end() || instruction.has(".param") || instruction.has(".const")) return {};
  const Space pointed_at = of(*address).space;
  const Space named = named_space(instruction);
  return named == Space::unknown || pointed_at == Space::table ? pointed_at : named;
}

const PtxInstruction* PtxValues::only_definition(const PtxOperand& operand) const {
  const auto is_written = [this](int name) { return definitions_[name] != nullptr; };
  if (std::ranges::count_if(operand.names, is_written) != 1) return nullptr;
  return definitions_[*std::ranges::find_if(operand.names, is_written)];
}

/// What `operand` is a copy of, or else itself.
const PtxOperand& PtxValues::origin(const PtxOperand& operand) const {
  const PtxOperand* source = &operand;
  for (int depth = 0; depth < kDeepest; ++depth) {
    const PtxInstruction* const definition = only_definition(*source);
    if (definition == nullptr || !is_copy(*definition)) break;
    source = &definition->operands[1];
  }
  return *source;
}

bool PtxValues::is_copy_of(const PtxOperand& operand, std::string_view name) const {
  const std::vector<int>& names = origin(operand).names;
  return names.size() == 1 && code_.names[names[0]] == name;
}

/// Whether `operand` is a multiple of 32, which `blockDim.x` is taken to be.
bool PtxValues::is_whole_warps(const PtxOperand& operand, int depth) const {
  if (const auto value = constant(operand)) return *value % kWarp == 0;
  if (is_copy_of(operand, "%ntid.x")) return true;
  const PtxInstruction* const definition = only_definition(origin(operand));
  if (definition == nullptr || definition->operands.size() < 3 || depth == kDeepest) return false;
  const auto is_whole = [&](std::size_t i) { return is_whole_warps(definition->operands[i], depth + 1); };
  if (definition->is("shl")) return constant(definition->operands[2]) >= kLaneBits || is_whole(1);
  if (definition->is_any({"mul.lo", "mul.wide", "and"})) return is_whole(1) || is_whole(2);
  if (definition->is("mad.lo")) return definition->operands.size() == 4 && (is_whole(1) || is_whole(2)) && is_whole(3);
  return definition->is_any({"add", "sub", "min", "max", "selp"}) && is_whole(1) && is_whole(2);
}

/// Whether the result is the same throughout a block although an operand is an index, as with `i - threadIdx.x`.
bool PtxValues::drops_thread_index(const PtxInstruction& instruction) const {
  const std::vector<PtxOperand>& operands = instruction.operands;
  if (operands.size() != 3 || of(operands[1]).divergence != Divergence::index) return false;
  return (instruction.is("sub") && is_copy_of(operands[2], "%tid.x")) ||
         (instruction.is("div") && is_copy_of(operands[2], "%ntid.x"));
}

/// Whether the result is the same throughout a warp although an operand is an index, as with `threadIdx.x / 32`.
bool PtxValues::drops_lane_bits(const PtxInstruction& instruction) const {
  if (instruction.operands.size() < 3) return false;
  const PtxOperand& left = instruction.operands[1];
  const PtxOperand& right = instruction.operands[2];
  const std::optional<long long> number = constant(right);
  if (instruction.is_any({"shr", "bfe"})) return number.value_or(kLaneBits) >= kLaneBits;
  if (instruction.is("div")) return number.value_or(kWarp) % kWarp == 0;
  if (instruction.is("and")) return is_whole_warps(right);
  if (instruction.is("or")) return number && ends_a_warp(*number);
  if (instruction.is("sub")) return of(left).divergence == of(right).divergence;
  if (instruction.is_any({"setp.lt", "setp.ge"})) return is_whole_warps(right);
  if (instruction.is_any({"setp.le", "setp.gt"})) return number ? ends_a_warp(*number) : is_whole_warps(left);
  return instruction.is("mul.hi");
}

Divergence PtxValues::divergence_of_result(const PtxInstruction& instruction, Divergence inputs) const {
  if (instruction.is_any({"bar", "barrier"})) return Divergence::none;
  if (instruction.is_any({"atom", "elect", "ld.local", "ld.volatile.local"})) return Divergence::lanes;
  if (instruction.is_any({"shfl", "redux"}) && inputs >= Divergence::lanes) return Divergence::summed;
  if (instruction.is_any({"shfl", "redux", "vote"})) return std::min(inputs, Divergence::warps);

  const auto is_index = [this](const PtxOperand& operand) { return of(operand).divergence == Divergence::index; };
  const bool compares_index = instruction.is("setp") && std::ranges::any_of(instruction.operands, is_index);
  if (inputs != Divergence::index && !(inputs == Divergence::summed && compares_index)) return inputs;
  if (drops_thread_index(instruction)) return Divergence::none;
  if (drops_lane_bits(instruction)) return Divergence::warps;
  return instruction.is_any({"ld", "setp"}) && !instruction.has(".param") ? Divergence::lanes : Divergence::index;
}

PtxValue PtxValues::result_of(const PtxInstruction& instruction) const {
  PtxValue value = of(instruction.predicate);
  for (const PtxOperand& operand : std::span(instruction.operands).subspan(1)) value = join(value, of(operand));
  value.divergence = divergence_of_result(instruction, value.divergence);

  if (instruction.is("cvta")) {
    if (value.space != Space::table) value.space = named_space(instruction);
  } else if (instruction.is("ld.global") || (instruction.is("ld.param") && is_kernel_)) {
    value.space = instruction.has("64") ? Space::global : Space::unknown;
  } else if (!instruction.is_any({"mov", "add", "mad", "or", "selp", "ld.param", "st.param"})) {
    value.space = Space::unknown;
  }
  return value;
}

bool PtxValues::raise(std::span<const int> names, PtxValue value) {
  bool changed = false;
  for (const int name : names) {
    const PtxValue raised = join(values_[name], value);
    changed |= std::exchange(values_[name], raised) != raised;
  }
  return changed;
}

/// A constant records which way the thread took if it is one of several writes to a register, and lies between a branch
/// and its reconvergence, or just before the branch to be overwritten there.
bool PtxValues::raise_chosen_by(int branch) {
  const std::optional<int> reconvergence = code_.post_dominator(branch);
  std::vector<int> between = code_.reach(code_.instructions[branch].next, [&](int i) { return i == reconvergence; });
  std::erase(between, reconvergence);
  std::set<std::string_view> overwritten;
  for (const int i : between) {
    for (const int name : code_.instructions[i].results()) overwritten.insert(code_.names[name]);
  }
  for (int i = branch - 1; i >= 0 && code_.instructions[i].is_any({"mov", "setp"}); --i) between.push_back(i);

  bool changed = false;
  for (const int i : between) {
    if (!is_copy(code_.instructions[i]) || !constant(code_.instructions[i].operands[1])) continue;
    for (const int name : code_.instructions[i].results()) {
      if (code_.is_one_of_several_writes(name) && overwritten.contains(code_.names[name])) {
        changed |= raise({&name, 1}, {divergence_of_branch(branch)});
      }
    }
  }
  return changed;
}

}  // namespace smlease::detail
