#pragma once

#include <smlease/contexts/models/model.hpp>

namespace smlease::detail {

// Each codelet has a file of its own, so a run reads only what it uses. The files are a cache: what cannot be read
// counts as not there, and what cannot be written is lost. A file of a newer format is left alone.

[[nodiscard]] std::vector<Model> read_models(const std::string& folder, const std::string& codelet);

/// Merges models of one codelet into its file, which is replaced atomically. Their measurements replace those of the
/// same size, and the runs add up.
void merge_models(const std::string& folder, const std::vector<Model>& models);

}  // namespace smlease::detail
