#include <smlease/experiments/catalog.hpp>

#include <smlease/common/error.hpp>
#include <smlease/kernels/support/text.hpp>

#include <dlfcn.h>
#include <fmt/core.h>

#include <utility>

namespace smlease::experiments {

namespace {

template <class Type>
void add_to(Catalog::Entries<Type>& entries, std::string_view what, Type entry, bool complete) {
  if (entry.name.empty() || !complete) {
    throw UsageError(fmt::format("the {} '{}' lacks its name, or what it takes to make one", what, entry.name));
  }
  for (const auto& known : entries) {
    if (text::lower(known->name) == text::lower(entry.name)) {
      throw UsageError(fmt::format("there is already a {} called '{}'", what, known->name));
    }
  }
  entries.push_back(std::make_shared<const Type>(std::move(entry)));
}

}  // namespace

Catalog::Catalog() {
  for (WorkloadType& workload : builtin_workloads()) add(std::move(workload));
  for (const std::string& name : policy_names()) add(PolicyType{.name = name, .help = "built in", .choice = name});
}

void Catalog::add(WorkloadType workload) {
  const bool complete = workload.make && !workload.devices.empty();
  add_to(workloads_, "workload", std::move(workload), complete);
}

void Catalog::add(PolicyType policy) {
  const bool complete = policy.choice.factory || !policy.choice.name.empty();
  add_to(policies_, "policy", std::move(policy), complete);
}

void Catalog::load_plugin(const std::string& path) {
  // Without a slash, dlopen would search the system's folders and not this one.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
  if (library == nullptr) throw UsageError(fmt::format("cannot load the plugin: {}", dlerror()));
  auto* entry = reinterpret_cast<decltype(&smlease_plugin)>(dlsym(library, "smlease_plugin"));
  if (entry == nullptr) throw UsageError(fmt::format("{}: is not a plugin: it does not define smlease_plugin", path));
  entry(*this);
}

}  // namespace smlease::experiments
