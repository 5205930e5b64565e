#include <smlease/partition/domain/interposer_links.hpp>

#include <smlease/partition/domain/lock_file.hpp>

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <system_error>

namespace smlease::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDriverName = "libcuda.so.1";

std::optional<fs::path> file_of(const void* code) {
  Dl_info info{};
  if (code == nullptr || dladdr(code, &info) == 0) return std::nullopt;
  return fs::canonical(fs::exists(info.dli_fname) ? info.dli_fname : "/proc/self/exe");
}

// The interposer has no `cuInit` of its own, so this finds the real driver also where that stands in for it already.
std::optional<fs::path> find_real_driver() {
  const std::unique_ptr<void, int (*)(void*)> driver(dlopen(kDriverName, RTLD_LAZY), dlclose);
  return driver ? file_of(dlsym(driver.get(), "cuInit")) : std::nullopt;
}

// This code is in the folder of libraries, or, linked statically, in a program beside that.
std::optional<fs::path> find_interposer() {
  const fs::path here = file_of(reinterpret_cast<const void*>(&find_real_driver)).value().parent_path();
  for (const fs::path& folder : {here, here.parent_path() / "lib"}) {
    if (fs::path file = folder / "smlease" / "libsmlease_interposer.so"; fs::exists(file)) return file;
  }
  return std::nullopt;
}

Interposer* interposer_in(void* library) {
  const auto entry =
      reinterpret_cast<Interposer* (*)()>(library != nullptr ? dlsym(library, Interposer::kEntryPoint) : nullptr);
  return entry != nullptr ? entry() : nullptr;
}

}  // namespace

std::optional<fs::path> interposer_folder() {
  const auto interposer = find_interposer();
  const auto driver = interposer ? find_real_driver() : std::nullopt;
  if (!driver) return std::nullopt;
  // The name says what the links lead to, so those who make them at the same time agree.
  fs::path folder =
      private_folder() / fmt::format("driver.{:x}", std::hash<std::string>{}(interposer->string() + driver->string()));
  fs::create_directory(folder);
  for (const auto& [name, target] :
       {std::pair{"libsmlease_real_cuda.so", *driver}, {kDriverName, *interposer}, {"libcuda.so", *interposer}}) {
    std::error_code error;
    fs::create_symlink(target, folder / name, error);
    if (error && error != std::errc::file_exists)
      throw fs::filesystem_error("cannot make a link", folder / name, error);
  }
  return folder;
}

std::optional<std::string> library_path_with_interposer() {
  const auto folder = interposer_folder();
  if (!folder) return std::nullopt;
  const char* const rest = std::getenv("LD_LIBRARY_PATH");
  const bool has_rest = rest != nullptr && *rest != '\0';  // An empty entry would mean the current folder.
  return has_rest ? fmt::format("{}:{}", folder->string(), rest) : folder->string();
}

void put_interposer_first() {
  if (const auto path = library_path_with_interposer()) setenv("LD_LIBRARY_PATH", path->c_str(), 1);
}

// Where the links cannot be made, everything else still works.
Interposer* load_interposer() try {
  if (void* const loaded = dlopen(kDriverName, RTLD_LAZY | RTLD_NOLOAD)) return interposer_in(loaded);
  const auto folder = interposer_folder();
  return folder ? interposer_in(dlopen((*folder / kDriverName).c_str(), RTLD_NOW)) : nullptr;
} catch (const std::exception&) {
  return nullptr;
}

}  // namespace smlease::detail

void smlease_load_interposer() { smlease::detail::load_interposer(); }
