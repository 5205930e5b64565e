#include <smlease/kernels/parameters.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <utility>

namespace smlease {
namespace {

template <class T>
const T& find(const Arguments& arguments, std::string_view name, std::string_view type) {
  const auto entry = arguments.values.find(name);
  const T* value = entry == arguments.values.end() ? nullptr : std::get_if<T>(&entry->second);
  if (value == nullptr) throw UsageError(fmt::format("no {} parameter is called '{}'", type, name));
  return *value;
}

}  // namespace

Parameter Parameter::count(std::string name, double fallback, std::string help, double least, double most) {
  return {std::move(name), std::move(help), Type::count, fallback, least, most};
}

Parameter Parameter::number(std::string name, double fallback, std::string help, double least, double most) {
  return {std::move(name), std::move(help), Type::number, fallback, least, most};
}

Parameter Parameter::choice(std::string name, std::vector<std::string> choices, std::string help) {
  std::string first = choices.at(0);
  return {std::move(name), std::move(help), Type::choice, std::move(first), 0, 0, std::move(choices)};
}

Parameter Parameter::file(std::string name, std::string help) {
  return {std::move(name), std::move(help), Type::file, std::string()};
}

Parameter Parameter::without_gpu(double value) const {
  Parameter parameter = *this;
  parameter.fallback_without_gpu = value;
  return parameter;
}

Arguments Arguments::completed(const std::vector<Parameter>& parameters, bool on_gpu) const {
  Arguments all = *this;
  for (const Parameter& parameter : parameters) {
    const auto& smaller = parameter.fallback_without_gpu;
    all.values.emplace(parameter.name, smaller && !on_gpu ? *smaller : parameter.fallback);
  }
  return all;
}

double Arguments::number(std::string_view name) const { return find<double>(*this, name, "numeric"); }

const std::string& Arguments::text(std::string_view name) const { return find<std::string>(*this, name, "text"); }

std::string Arguments::to_string() const {
  std::string text;
  for (const auto& [name, value] : values) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", name, smlease::to_string(value));
  }
  return text;
}

std::string to_string(const ParameterValue& value) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

}  // namespace smlease
