#include "support/harness.hpp"

#include <smlease/common/quantile.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <vector>

namespace bench {

std::size_t Request::scaled(std::size_t size) const {
  return std::max<std::size_t>(1, static_cast<std::size_t>(static_cast<double>(size) * scale));
}

int serve(int argc, char** argv, const Cases& cases) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() < 3) throw std::invalid_argument("the arguments are VARIANT SCALE CASE:COUNT...");
  for (auto word = words.begin() + 2; word != words.end(); ++word) {
    const std::size_t colon = word->find(':');
    const auto found = cases.find(word->substr(0, colon));
    if (found == cases.end()) continue;
    const int count = colon == std::string::npos ? 0 : std::stoi(word->substr(colon + 1));
    const double figure = found->second({words[0], std::stod(words[1]), count});
    if (!std::isnan(figure)) std::printf("%s %.5g\n", word->c_str(), figure);
    std::fflush(stdout);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}

void require(bool right, const std::string& what) {
  if (!right) throw std::runtime_error(what);
}

double median_of(const Request& request, const std::function<double()>& sample) {
  constexpr std::size_t kMost = 9;
  constexpr double kLong = 500e3;
  const double budget = 200e3 * request.scale;
  double first = 0;
  if (microseconds_for([&] { first = sample(); }) > kLong) return first;

  std::vector<double> samples;
  const auto start = Clock::now();
  do {
    samples.push_back(sample());
  } while (samples.size() < kMost && microseconds_since(start) < budget);
  return smlease::median(samples);
}

}  // namespace bench
