#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace smlease::detail {

/// A library that the process had loaded already. It stays loaded for good.
class SharedLibrary {
 public:
  /// Those whose file names start with one of `prefixes`. Python packages add a hash to the names of their copies.
  [[nodiscard]] static std::vector<SharedLibrary> loaded(std::initializer_list<std::string_view> prefixes);

  /// Grows whenever the process loads a library. Makes no system call.
  [[nodiscard]] static std::uint64_t load_count();

  /// Null if the library has no such function.
  template <class Function>
  [[nodiscard]] Function* find(const std::string& name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}

  [[nodiscard]] void* address_of(const std::string& name) const;

  void* handle_;
};

}  // namespace smlease::detail
