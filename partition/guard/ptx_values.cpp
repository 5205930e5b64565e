#include <smlease/partition/guard/ptx_values.hpp>

#include <algorithm>
#include <set>
#include <string>
#include <utility>

namespace smlease::detail {
namespace {

constexpr int kWarp = 32;
constexpr int kLaneBits = 5;

PtxValue join(PtxValue a, PtxValue b) { return {std::max(a.spread, b.spread), std::max(a.space, b.space)}; }

PtxValue initial_value(std::string_view name, std::span<const PtxValue> arguments) {
  if (name == "%tid.x" || name == "%laneid") return {Spread::index};
  if (name == "%tid.y" || name == "%tid.z" || name == "%warpid") return {Spread::warps};
  if (name.starts_with("%lanemask")) return {Spread::lanes};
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
  std::vector<Spread> followed(code.instructions.size());
  for (bool changed = true; std::exchange(changed, false);) {
    for (const PtxInstruction& instruction : code.instructions) {
      const std::span<const int> results = instruction.results();
      if (results.empty()) continue;
      changed |= raise(results, instruction.is("call") ? call_result(instruction, *this) : result_of(instruction));
    }
    for (const int branch : scope) {
      const Spread spread = spread_of_branch(branch);
      if (std::exchange(followed[branch], spread) != spread) changed |= raise_chosen_by(branch);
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

std::optional<long long> PtxValues::constant(const PtxOperand& operand) const {
  const PtxInstruction* const definition = only_definition(operand);
  return definition != nullptr ? constant_set_by(*definition) : operand.constant;
}

// The compiler copies a constant that it has just loaded, but makes no longer chains.
std::optional<long long> PtxValues::constant_set_by(const PtxInstruction& instruction) const {
  const auto is_copy = [](const PtxInstruction* mov) {
    return mov != nullptr && mov->is("mov") && mov->operands.size() == 2;
  };
  if (!is_copy(&instruction)) return std::nullopt;
  const PtxInstruction* const source = only_definition(instruction.operands[1]);
  return (is_copy(source) ? *source : instruction).operands[1].constant;
}

Spread PtxValues::spread_of_branch(int instruction) const {
  const PtxInstruction& branch = code_.instructions[instruction];
  if (branch.next.size() < 2) return Spread::none;
  const Spread spread = of(branch.is("brx") ? branch.operands.front() : branch.predicate).spread;
  return spread == Spread::index ? Spread::lanes : spread == Spread::summed ? Spread::none : spread;
}

Space PtxValues::space_of(const PtxInstruction& instruction) const {
  const auto address = std::ranges::find_if(instruction.operands, &PtxOperand::is_address);
  if (address == instruction.operands.end() || instruction.has(".param") || instruction.has(".const")) return {};
  return named_space(instruction) != Space::unknown ? named_space(instruction) : of(*address).space;
}

const PtxInstruction* PtxValues::only_definition(const PtxOperand& operand) const {
  const auto is_written = [this](int name) { return definitions_[name] != nullptr; };
  if (std::ranges::count_if(operand.names, is_written) != 1) return nullptr;
  return definitions_[*std::ranges::find_if(operand.names, is_written)];
}

bool PtxValues::is_whole_warps(const PtxOperand& operand) const {
  if (const auto value = constant(operand)) return *value % kWarp == 0;
  const PtxInstruction* const definition = only_definition(operand);
  if (definition == nullptr || definition->operands.size() != 3) return false;
  const long long factor = constant(definition->operands[2]).value_or(1);
  return definition->is("shl") ? factor >= kLaneBits : definition->is_any({"mul", "and"}) && factor % kWarp == 0;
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
  if (instruction.is("or")) return number && (*number & (kWarp - 1)) == kWarp - 1;
  if (instruction.is("sub")) return of(left).spread == of(right).spread;
  if (instruction.is_any({"setp.lt", "setp.ge"})) return is_whole_warps(right);
  if (instruction.is_any({"setp.le", "setp.gt"})) return number ? *number % kWarp == kWarp - 1 : is_whole_warps(left);
  return instruction.is("mul.hi");
}

PtxValue PtxValues::result_of(const PtxInstruction& instruction) const {
  PtxValue value = of(instruction.predicate);
  for (const PtxOperand& operand : std::span(instruction.operands).subspan(1)) value = join(value, of(operand));

  if (instruction.is_any({"bar", "barrier"})) return {};
  if (instruction.is_any({"atom", "elect"})) return {Spread::lanes};
  if (instruction.is_any({"shfl", "redux"}) && value.spread >= Spread::lanes) return {Spread::summed};
  if (instruction.is_any({"shfl", "redux", "vote"})) return {std::min(value.spread, Spread::warps)};
  if (value.spread == Spread::index && drops_lane_bits(instruction)) value.spread = Spread::warps;
  if (value.spread == Spread::index && instruction.is_any({"ld", "setp"}) && !instruction.has(".param")) {
    value.spread = Spread::lanes;
  }

  if (instruction.is("cvta")) {
    value.space = named_space(instruction);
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
/// and its meeting, or just before the branch to be overwritten there.
bool PtxValues::raise_chosen_by(int branch) {
  const std::optional<int> meeting = code_.meeting_after(branch);
  std::vector<int> between = code_.reach(code_.instructions[branch].next, [&](int i) { return i == meeting; });
  std::erase(between, meeting);
  std::set<std::string_view> overwritten;
  for (const int i : between) {
    for (const int name : code_.instructions[i].results()) overwritten.insert(code_.names[name]);
  }
  for (int i = branch - 1; i >= 0 && code_.instructions[i].is_any({"mov", "setp"}); --i) between.push_back(i);

  bool changed = false;
  for (const int i : between) {
    if (!constant_set_by(code_.instructions[i])) continue;
    for (const int name : code_.instructions[i].results()) {
      if (code_.is_one_of_several_writes(name) && overwritten.contains(code_.names[name])) {
        changed |= raise({&name, 1}, {spread_of_branch(branch)});
      }
    }
  }
  return changed;
}

}  // namespace smlease::detail
