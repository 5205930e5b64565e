#include <smlease/kernels/support/accumulator.hpp>

#include <smlease/kernels/support/check_scale.hpp>

#include <fmt/core.h>

#include <cmath>
#include <utility>

namespace smlease::kernels {
namespace {

constexpr std::size_t kCheckedInFull = 1U << 16U;
constexpr std::size_t kSampleStride = 29;  // A prime below the 32 elements of the smallest block, so each is sampled.

class Accumulator final : public Workload {
 public:
  Accumulator(const DataSetup& data, Accumulation accumulation)
      : accumulation_(std::move(accumulation)), calls_(data.options.arguments.count("calls")) {
    for (const Part& part : accumulation_.parts) outputs_.push_back(data.zeros(part.size));
  }

  Request submit(Context& context, bool native) override {
    Request last;
    for (std::size_t call = 0; call < calls_; ++call) {
      const float step = scale_.step();
      last.clear();
      for (std::size_t p = 0; p < outputs_.size(); ++p) {
        last.push_back(accumulation_.add(context, {accumulation_.parts[p].first, step, native}, outputs_[p]));
      }
    }
    return last;
  }

  std::optional<std::string> fault() override {
    const double level = scale_.level_to_check();
    for (std::size_t p = 0; p < outputs_.size(); ++p) {
      const auto output = acquire(read(outputs_[p]));
      const std::size_t stride = output.size() <= kCheckedInFull ? 1 : kSampleStride;
      for (std::size_t back = 0; back < output.size(); back += stride) {
        const std::size_t i = output.size() - 1 - back;
        const std::size_t element = accumulation_.parts[p].first + i;
        const Expected expected = accumulation_.expected(element);
        if (std::abs(output[i] / level - expected.value) <= expected.slack) continue;
        return fmt::format("element {} is {}, and should be {}", element, output[i], level * expected.value);
      }
    }
    return std::nullopt;
  }

 private:
  Accumulation accumulation_;
  std::size_t calls_;
  std::vector<Vector<float>> outputs_;
  CheckScale scale_;
};

}  // namespace

Parameter calls_parameter(double fallback) {
  return Parameter::count("calls", fallback, "kernels in a request, each of which waits for the last", 1, 1e5);
}

std::unique_ptr<Workload> make_accumulator(const DataSetup& data, Accumulation accumulation) {
  return std::make_unique<Accumulator>(data, std::move(accumulation));
}

}  // namespace smlease::kernels
