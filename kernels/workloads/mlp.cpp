#include <smlease/kernels/support/products.hpp>
#include <smlease/kernels/workloads/builtin.hpp>

#include <cmath>
#include <numeric>
#include <utility>

namespace smlease::kernels {
namespace {

// The weights repeat, at a prime so that no two columns line up. The reference then reads them from a table in the
// cache, and takes a tenth of a second for a gibibyte of them.
constexpr Noise kWeights{.seed = 0, .period = 131'071};
constexpr std::size_t kMlpGranule = 8;
constexpr double kLayerRoundings = 6;
constexpr std::uint64_t kScales = 61;

struct Pass {
  std::size_t layers = 0;
  std::size_t width = 0;
  float scale = 1;  ///< Of this request's input.
  Precision precision = Precision::fp32;

  /// Keeps the activations at the size of the input.
  [[nodiscard]] float gain() const { return std::sqrt(3.0F / static_cast<float>(width)); }
};

/// Calls `layer(scale, weights, from, to)` for each layer. They alternate between two buffers so as to end in `y`.
template <class T, class Layer>
void forward(Pass pass, const T* weights, const T* x, T* spare, T* y, Layer layer) {
  for (std::size_t l = 0; l < pass.layers; ++l) {
    T* next = (pass.layers - l) % 2 == 1 ? y : spare;
    layer(pass.gain() * (l == 0 ? pass.scale : 1), weights + l * pass.width * pass.width, x, next);
    x = next;
  }
}

void mlp_cpu(CpuTask& /*task*/, Pass pass, ConstFloats weights, ConstFloats x, Floats spare, Floats y) {
  forward(pass, weights.data(), x.data(), spare.data(), y.data(),
          [&](auto... operands) { host_layer(pass.width, x.size() / pass.width, operands...); });
}

template <class T>
void mlp_cuda(CudaTask& task, Pass pass, VectorView<const T> weights, VectorView<const T> x, VectorView<T> spare,
              VectorView<T> y) {
  cublasHandle_t handle = task.cublas();
  forward(pass, weights.data(), x.data(), spare.data(), y.data(), [&](auto... operands) {
    blas_layer(handle, pass.precision, pass.width, x.size() / pass.width, operands...);
  });
}

/// One column through every layer, without the libraries.
std::vector<float> reference_pass(Pass pass, const std::vector<float>& table, std::vector<float> x) {
  std::vector<float> y(pass.width);
  for (std::size_t l = 0; l < pass.layers; ++l, std::swap(x, y)) {
    for (std::size_t j = 0; j < pass.width; ++j) {
      const float* column = &table[(l * pass.width + j) * pass.width % kWeights.period];
      y[j] = pass.gain() * std::transform_reduce(x.begin(), x.end(), column, 0.0F);
    }
  }
  return x;
}

template <class T>
class Mlp final : public Workload {
 public:
  using MlpCodelet = Codelet<Pass, VectorView<const T>, VectorView<const T>, VectorView<T>, VectorView<T>>;

  Mlp(const DataSetup& data, const MlpCodelet& codelet)
      : codelet_(codelet),
        pass_{data.options.arguments.count("layers"), data.options.arguments.count("width"), 1,
              precision_of(data.options)},
        weights_(data.noise<T>(pass_.layers * pass_.width * pass_.width, kWeights)) {
    std::vector<float> table(kWeights.period + pass_.width);
    for (std::size_t i = 0; i < table.size(); ++i) table[i] = kWeights(i);
    for (const Part& part : cut(data.options.arguments.count("rows"), data.options.parts, kMlpGranule)) {
      const Noise input{.seed = 1 + slices_.size()};
      const std::size_t size = pass_.width * part.size;
      slices_.push_back({data.noise<T>(size, input), data.zeros<T>(size), data.zeros<T>(size),
                         reference_pass(pass_, table, signed_row_sums(pass_.width, part.size, input))});
    }
  }

  Request submit(Context& context, bool /*native*/) override {
    // The sign alternates, so that what an earlier request left behind does not pass for the last one's result.
    ++requests_;
    pass_.scale = (requests_ % 2 == 0 ? 1.0F : -1.0F) * (1 + static_cast<float>(requests_ * 17 % kScales) / 8);
    Request tasks;
    for (const Slice& slice : slices_) {
      tasks.push_back(
          context.submit(codelet_, pass_, read(weights_), read(slice.x), write(slice.spare), write(slice.y)));
    }
    return tasks;
  }

  std::optional<std::string> fault() override {
    const double tolerance = kLayerRoundings * rounding_of(pass_.precision) * std::sqrt(pass_.layers);
    for (const Slice& slice : slices_) {
      if (auto found = freivalds_fault(slice.y, slice.checksums, pass_.scale, 1 / std::sqrt(3), tolerance))
        return found;
    }
    return std::nullopt;
  }

 private:
  /// Some of the batch's rows, each stored as a column.
  struct Slice {
    Vector<T> x;
    Vector<T> spare;
    Vector<T> y;
    std::vector<float> checksums;
  };

  MlpCodelet codelet_;
  Pass pass_;
  Vector<T> weights_;
  std::vector<Slice> slices_;
  std::uint64_t requests_ = 0;
};

std::unique_ptr<Workload> make_mlp(Runtime& runtime, Context& setup, const WorkloadOptions& options) {
  const DataSetup data{runtime, setup, options};
  if (precision_of(options) == Precision::bf16)
    return std::make_unique<Mlp<Bf16>>(data, Codelet{"mlp", on_cuda(mlp_cuda<Bf16>)});
  return std::make_unique<Mlp<float>>(data, codelet_for(options.devices, "mlp", mlp_cpu, mlp_cuda<float>));
}

double mlp_bytes(const WorkloadOptions& options) {
  const Arguments& arguments = options.arguments;
  const double width = arguments.number("width");
  return bytes_of(precision_of(options)) * width * (arguments.number("layers") * width + 3 * arguments.number("rows"));
}

}  // namespace

WorkloadType mlp_type() {
  return {.name = "mlp",
          .help = "the chained matrix products of a multilayer perceptron, without activations, by cuBLAS or Eigen",
          .parameters = {Parameter::count("layers", 32, "products in a request", 1, 1024).without_gpu(4),
                         Parameter::count("width", 4096, "of each layer").without_gpu(256),
                         Parameter::count("rows", 512, "in the batch").without_gpu(64), precision_parameter()},
          .devices = {.cpu = true, .cuda = true},
          .library = true,
          .bytes = mlp_bytes,
          .make = make_mlp};
}

}  // namespace smlease::kernels
