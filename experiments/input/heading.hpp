#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace smlease::experiments {

/// The seconds in "s", "ms", "us", "ns" and their longer spellings.
[[nodiscard]] std::optional<double> time_unit(std::string_view word);

/// The shortest spelling of such a unit.
[[nodiscard]] std::string_view unit_name(double seconds);

/// What a column's heading, such as "arrivalTimeMs", or a title says about the numbers below it.
class Heading {
 public:
  explicit Heading(std::string_view text);

  /// Longer than a heading usually is.
  [[nodiscard]] bool is_sentence() const;

  [[nodiscard]] bool speaks_of_time() const;
  [[nodiscard]] bool speaks_of_arrival() const;
  [[nodiscard]] bool speaks_of_gaps() const;
  /// Of requests, and not of their tokens or GPUs.
  [[nodiscard]] bool speaks_of_counts() const;
  [[nodiscard]] bool speaks_of_ticks() const;

  /// In seconds.
  [[nodiscard]] std::optional<double> unit() const;

 private:
  [[nodiscard]] bool mentions(std::initializer_list<std::string_view> names) const;

  std::vector<std::string> words_;  ///< In lower case. A bracket counts as the word "in".
  bool prose_;                      ///< It has spaces.
};

}  // namespace smlease::experiments
