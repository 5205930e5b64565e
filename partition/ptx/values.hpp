// What can be shown of the values in a function's registers: between which threads they differ, and where they point.
#pragma once

#include <smlease/partition/ptx/code.hpp>

#include <compare>
#include <cstdint>
#include <span>

namespace smlease::detail {

/// Between which threads of a block a value differs.
enum class Divergence : std::uint8_t {
  none,
  warps,
  index,  ///< Between lanes, but it comes from `threadIdx.x` by arithmetic, so its high bits do only between warps.
  lanes,
  summed  ///< Lanes have exchanged it, and may all have the same sum by now.
};

/// Where a pointer points. A `table` is one of the constant ones that CUDA's `sin` and its like keep in global memory.
enum class Space : std::uint8_t { unknown, global, shared, local, table };

struct PtxValue {
  Divergence divergence = Divergence::none;
  Space space = Space::unknown;

  friend auto operator<=>(const PtxValue&, const PtxValue&) = default;
};

class PtxValues {
 public:
  using CallResult = std::function<PtxValue(const PtxInstruction& call, const PtxValues& values)>;

  /// `scope` is the instructions whose branches count. A kernel has no `arguments`.
  PtxValues(const PtxCode& code, std::span<const int> scope, std::span<const PtxValue> arguments,
            const CallResult& call_result);

  [[nodiscard]] PtxValue of(int name) const { return values_[name]; }
  [[nodiscard]] PtxValue of(const PtxOperand& operand) const;
  [[nodiscard]] PtxValue returned() const;

  /// The operand's value, if it is a constant or a register that only ever holds one.
  [[nodiscard]] std::optional<long long> constant(const PtxOperand& operand) const { return origin(operand).constant; }

  /// Between which threads the instruction's successor differs.
  [[nodiscard]] Divergence divergence_of_branch(int instruction) const;

  /// The memory that an instruction accesses.
  [[nodiscard]] Space space_of(const PtxInstruction& instruction) const;

 private:
  [[nodiscard]] const PtxInstruction* only_definition(const PtxOperand& operand) const;
  [[nodiscard]] const PtxOperand& origin(const PtxOperand& operand) const;
  [[nodiscard]] bool is_copy_of(const PtxOperand& operand, std::string_view name) const;
  [[nodiscard]] bool is_whole_warps(const PtxOperand& operand, int depth = 0) const;
  [[nodiscard]] bool drops_thread_index(const PtxInstruction& instruction) const;
  [[nodiscard]] bool drops_lane_bits(const PtxInstruction& instruction) const;
  [[nodiscard]] Divergence divergence_of_result(const PtxInstruction& instruction, Divergence inputs) const;
  [[nodiscard]] PtxValue result_of(const PtxInstruction& instruction) const;
  bool raise(std::span<const int> names, PtxValue value);
  bool raise_chosen_by(int branch);

  const PtxCode& code_;
  bool is_kernel_;
  std::vector<PtxValue> values_;
  std::vector<const PtxInstruction*> definitions_;
};

}  // namespace smlease::detail
