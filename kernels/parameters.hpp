#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease {

using ParameterValue = std::variant<double, std::string>;

/// Something that a scenario can set. Values are checked against it before anything runs.
struct Parameter {
  enum class Type : std::uint8_t { count, number, choice, file };
  static constexpr double kMostCount = 1 << 30;

  std::string name{};
  std::string help{};
  Type type = Type::number;
  ParameterValue fallback{};
  double least = 0;
  double most = 0;
  std::vector<std::string> choices{};
  std::optional<double> fallback_without_gpu{};

  [[nodiscard]] static Parameter count(std::string name, double fallback, std::string help, double least = 1,
                                       double most = kMostCount);
  [[nodiscard]] static Parameter number(std::string name, double fallback, std::string help, double least, double most);
  /// The first choice is the default.
  [[nodiscard]] static Parameter choice(std::string name, std::vector<std::string> choices, std::string help);
  /// A path, which a scenario gives relative to its own folder. Empty by default.
  [[nodiscard]] static Parameter file(std::string name, std::string help);

  /// The same with another default for tenants that use no CUDA GPU.
  [[nodiscard]] Parameter without_gpu(double value) const;
};

/// A value for each of some parameters. Asking for another name, or for the wrong type, throws `UsageError`.
struct Arguments {
  std::map<std::string, ParameterValue, std::less<>> values{};

  /// These, and the defaults of the parameters that have no value here.
  [[nodiscard]] Arguments completed(const std::vector<Parameter>& parameters, bool on_gpu) const;

  [[nodiscard]] std::size_t count(std::string_view name) const { return static_cast<std::size_t>(number(name)); }
  [[nodiscard]] double number(std::string_view name) const;
  [[nodiscard]] const std::string& text(std::string_view name) const;

  /// Such as "k=64, n=512". Equal only for equal arguments.
  [[nodiscard]] std::string to_string() const;
};

[[nodiscard]] std::string to_string(const ParameterValue& value);

}  // namespace smlease

#pragma GCC visibility pop
