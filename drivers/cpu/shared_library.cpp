#include <smlease/drivers/cpu/shared_library.hpp>

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <mutex>

namespace smlease::detail {
namespace {

// A fork during `dl_iterate_phdr` would leave glibc's list of libraries locked in the child for ever.
std::mutex& loaded_objects_mutex() {
  static std::mutex& mutex = *[] {
    const auto unlock = [] { loaded_objects_mutex().unlock(); };
    pthread_atfork([] { loaded_objects_mutex().lock(); }, unlock, unlock);
    return new std::mutex;
  }();
  return mutex;
}

// `visit` returns whether to go on.
template <class Visit>
void visit_loaded_objects(Visit visit) {
  const std::scoped_lock lock(loaded_objects_mutex());
  const auto call = [](dl_phdr_info* object, std::size_t, void* f) {
    return (*static_cast<Visit*>(f))(*object) ? 0 : 1;
  };
  dl_iterate_phdr(call, &visit);
}

}  // namespace

std::vector<SharedLibrary> SharedLibrary::loaded(std::initializer_list<std::string_view> prefixes) {
  std::vector<std::string> paths;
  visit_loaded_objects([&](const dl_phdr_info& object) {
    const std::string_view path = object.dlpi_name;
    const auto matches = [file = path.substr(path.rfind('/') + 1)](auto prefix) { return file.starts_with(prefix); };
    if (std::ranges::any_of(prefixes, matches)) paths.emplace_back(path);
    return true;
  });
  std::vector<SharedLibrary> libraries;
  for (const std::string& path : paths) {
    // If another thread is loading it, this waits until it has been initialised.
    if (void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) libraries.push_back(SharedLibrary(handle));
  }
  return libraries;
}

std::uint64_t SharedLibrary::load_count() {
  std::uint64_t count = 0;
  visit_loaded_objects([&](const dl_phdr_info& object) { return count = object.dlpi_adds, false; });
  return count;
}

void* SharedLibrary::address_of(const std::string& name) const { return dlsym(handle_, name.c_str()); }

}  // namespace smlease::detail
