#pragma once

#include <smlease/partition/guard/verdict.hpp>
#include <smlease/partition/ptx/edits.hpp>

namespace smlease::detail {

/// Whether `finish_worker_form` can invalidate every mbarrier that the body in `kernel` sets up.
[[nodiscard]] bool can_invalidate_mbarriers(const PtxFunction& kernel);

/// Makes each virtual block of a marked kernel clean up as a hardware block's exit would, at no cost to kernels that
/// leave nothing behind. If the workers are not safe, makes them trap.
void finish_worker_form(const PtxFunction& kernel, const Verdict& verdict, PtxEdits& edits);

/// Gives the `SMLEASE_SETTING` called `name` another value.
void change_setting(const PtxFunction& kernel, std::string_view name, const char* value, PtxEdits& edits);

}  // namespace smlease::detail
