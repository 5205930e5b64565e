#include <smlease/drivers/cpu/openmp.hpp>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace smlease::detail {

OpenMpLibrary::OpenMpLibrary(const SharedLibrary& library)
    : is_llvm_(library.find<void()>("__kmpc_fork_call") != nullptr) {
  const auto resolve = [&]<class Function>(Function*& function, const char* name) {
    function = library.find<Function>(name);
  };
  resolve(get_num_procs_, "omp_get_num_procs");
  resolve(get_num_places_, "omp_get_num_places");
  resolve(get_place_num_procs_, "omp_get_place_num_procs");
  resolve(get_place_proc_ids_, "omp_get_place_proc_ids");
  resolve(set_num_threads_, "omp_set_num_threads");
  resolve(set_dynamic_, "omp_set_dynamic");
  resolve(get_level_, "omp_get_level");
  resolve(pause_resource_all_, "omp_pause_resource_all");
  resolve(parallel_, "GOMP_parallel");  // What GCC compiles `#pragma omp parallel` to, so LLVM's has it too.
}

std::vector<OpenMpLibrary> OpenMpLibrary::loaded() {
  std::vector<OpenMpLibrary> libraries;
  for (const SharedLibrary& file : SharedLibrary::loaded({"libgomp", "libomp.", "libomp-", "libiomp5"})) {
    // Places came with OpenMP 4.5, after the other functions that must be there.
    if (const OpenMpLibrary library(file); library.get_num_places_ != nullptr) libraries.push_back(library);
  }
  return libraries;
}

std::vector<CpuSet> OpenMpLibrary::places() const {
  std::vector<CpuSet> places(get_num_places_());
  for (int i = 0; CpuSet& place : places) {
    std::vector<int> cores(get_place_num_procs_(i));
    get_place_proc_ids_(i++, cores.data());
    place = CpuSet(cores);
  }
  return places;
}

void OpenMpLibrary::set_thread_count(int count) const {
  set_dynamic_(0);
  set_num_threads_(count);
}

void OpenMpLibrary::end_idle_threads() const {
  constexpr int kSoftPause = 1;
  if (!is_llvm_ && pause_resource_all_ != nullptr) pause_resource_all_(kSoftPause);
}

CpuSet affinity_before_openmp(const CpuSet& mask, const CpuSet& allowed) {
  // Asking LLVM's library starts it, which without these would gain nothing.
  constexpr std::array kVariables{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  if (std::ranges::none_of(kVariables, [](const char* name) { return std::getenv(name) != nullptr; })) return mask;
  CpuSet before = mask;
  for (const OpenMpLibrary& library : OpenMpLibrary::loaded()) {
    const std::vector<CpuSet> places = library.places();
    if (places.empty() || !mask.contains(places.front())) continue;
    if (library.processor_count() >= allowed.size()) return allowed;
    for (const CpuSet& place : places) before = std::move(before) | place;
  }
  return before;
}

}  // namespace smlease::detail
