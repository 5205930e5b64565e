// Matrix products, by the marked kernel or by cuBLAS.
#include <smlease/kernels/operations.hpp>
#include <smlease/kernels/support/accumulator.hpp>
#include <smlease/kernels/support/check_scale.hpp>
#include <smlease/kernels/support/products.hpp>
#include <smlease/kernels/workloads/builtin.hpp>

#include <cmath>
#include <utility>

namespace smlease::kernels {
namespace {

constexpr Noise kLeft{.seed = 0};
constexpr std::size_t kGemmGranule = 16;
constexpr std::size_t kOpenClTile = 64;
constexpr std::size_t kOpenClSide = 16;
constexpr double kMostSide = 1 << 22;
constexpr double kGemmRoundings = 16;

struct Product {
  GemmShape shape{};
  float step = 0;
  Precision precision = Precision::fp32;
  bool native = false;
};

template <class T>
using GemmCodelet = Codelet<Product, VectorView<const T>, VectorView<const T>, VectorView<T>>;

void gemm_cpu(CpuTask& /*task*/, Product p, ConstFloats a, ConstFloats b, Floats c) {
  host_accumulate(p.shape, p.step, a.data(), b.data(), c.data());
}

void gemm_cuda(CudaTask& task, Product p, ConstFloats a, ConstFloats b, Floats c) {
  task.cuda().launch(launches(p.native).gemm(p.shape, p.step, a.data(), b.data(), c.data()));
}

template <class T>
void gemm_cublas(CudaTask& task, Product p, VectorView<const T> a, VectorView<const T> b, VectorView<T> c) {
  blas_accumulate(task.cublas(), p.precision, p.shape, p.step, a.data(), b.data(), c.data());
}

void gemm_opencl(OpenClTask& task, Product p, ConstFloats a, ConstFloats b, Floats c) {
  const auto items = [](std::size_t side) { return (side + kOpenClTile - 1) / kOpenClTile * kOpenClSide; };
  task.launch(opencl_program(), "gemm",
              {.global = {items(p.shape.m), items(p.shape.n)}, .local = {kOpenClSide, kOpenClSide}}, p.shape.m,
              p.shape.n, p.shape.k, p.step, a, b, c);
}

GemmShape shape_of(const Arguments& arguments) {
  const std::size_t n = arguments.count("n");
  const auto or_n = [&](std::string_view name) { return arguments.count(name) == 0 ? n : arguments.count(name); };
  return {or_n("m"), n, or_n("k")};
}

/// Each panel of C's columns has its own rows of B, and a task of its own.
template <class T>
class Gemm final : public Workload {
 public:
  Gemm(const DataSetup& data, const GemmCodelet<T>& codelet, Precision precision)
      : codelet_(codelet), precision_(precision), calls_(data.options.arguments.count("calls")) {
    const auto [m, n, k] = shape_of(data.options.arguments);
    a_ = data.noise<T>(m * k, kLeft);
    for (const Part& part : cut(n, data.options.parts, kGemmGranule)) {
      const Noise right{.seed = 1 + panels_.size()};
      panels_.push_back({{m, part.size, k},
                         data.noise<T>(part.size * k, right),
                         data.zeros<T>(m * part.size),
                         std::vector<float>(m)});
    }
    for (std::size_t d = 0; d < k; ++d) add_to_checksums(d);
  }

  Request submit(Context& context, bool native) override {
    Request last;
    for (std::size_t call = 0; call < calls_; ++call) {
      const float step = scale_.step();
      last.clear();
      for (const Panel& panel : panels_) {
        last.push_back(context.submit(codelet_, Product{panel.shape, step, precision_, native}, read(a_), read(panel.b),
                                      read_write(panel.c)));
      }
    }
    return last;
  }

  std::optional<std::string> fault() override {
    const float level = scale_.level_to_check();
    for (const Panel& panel : panels_) {
      const double element = std::sqrt(panel.shape.k) / 3;
      if (auto found =
              freivalds_fault(panel.c, panel.checksums, level, element, kGemmRoundings * rounding_of(precision_)))
        return found;
    }
    return std::nullopt;
  }

 private:
  struct Panel {
    GemmShape shape;
    Vector<T> b;
    Vector<T> c;
    std::vector<float> checksums;
  };

  /// What column `d` of A and of B contribute.
  void add_to_checksums(std::size_t d) {
    std::vector<float> column(panels_[0].shape.m);
    for (std::size_t i = 0; i < column.size(); ++i) column[i] = kLeft(d * column.size() + i);
    for (std::size_t p = 0; p < panels_.size(); ++p) {
      const std::size_t n = panels_[p].shape.n;
      const Noise right{.seed = 1 + p};
      float weight = 0;
      for (std::size_t j = 0; j < n; ++j) weight += column_sign(j) * right(d * n + j);
      for (std::size_t i = 0; i < column.size(); ++i) panels_[p].checksums[i] += weight * column[i];
    }
  }

  GemmCodelet<T> codelet_;
  Precision precision_;
  std::size_t calls_;
  Vector<T> a_;
  std::vector<Panel> panels_;
  CheckScale scale_;
};

std::unique_ptr<Workload> make_gemm(Runtime& runtime, Context& setup, const WorkloadOptions& options) {
  const auto gemm = codelet_for(options.devices, "gemm", gemm_cpu, gemm_cuda, gemm_opencl);
  return std::make_unique<Gemm<float>>(DataSetup{runtime, setup, options}, gemm, Precision::fp32);
}

std::unique_ptr<Workload> make_blas_gemm(Runtime& runtime, Context& setup, const WorkloadOptions& options) {
  const DataSetup data{runtime, setup, options};
  const Precision precision = precision_of(options);
  if (precision == Precision::bf16) {
    return std::make_unique<Gemm<Bf16>>(data, Codelet{"blas_gemm", on_cuda(gemm_cublas<Bf16>)}, precision);
  }
  return std::make_unique<Gemm<float>>(data, codelet_for(options.devices, "blas_gemm", gemm_cpu, gemm_cublas<float>),
                                       precision);
}

double elements_of(const WorkloadOptions& options) {
  const auto [m, n, k] = shape_of(options.arguments);
  return static_cast<double>(m * k + n * k + m * n);
}

std::vector<Parameter> shape_parameters(double n, double k, double calls) {
  return {Parameter::count("n", n, "columns of C", 1, kMostSide).without_gpu(256),
          Parameter::count("m", 0, "rows of C, or 0 for n", 0, kMostSide),
          Parameter::count("k", k, "length of the sums, or 0 for n", 0, kMostSide), calls_parameter(calls)};
}

}  // namespace

Task gemm(const Context& context, GemmShape shape, float alpha, const Vector<float>& a, const Vector<float>& b,
          const Vector<float>& c, const TaskOptions& options) {
  const auto holds = [](const Handle& matrix, std::size_t count) { return matrix.bytes() == count * sizeof(float); };
  if (!holds(a, shape.m * shape.k) || !holds(b, shape.n * shape.k) || !holds(c, shape.m * shape.n)) {
    throw UsageError("the sizes of gemm's matrices do not agree with its shape");
  }
  static const auto codelet = codelet_for(kEveryDevice, "gemm", gemm_cpu, gemm_cuda, gemm_opencl);
  return context.submit(options, codelet, Product{.shape = shape, .step = alpha}, read(a), read(b), read_write(c));
}

WorkloadType gemm_type() {
  return {.name = "gemm",
          .help = "C += A B in fp32, by a marked kernel with yield points whose blocks last about k / 6 us on an H100",
          .parameters = shape_parameters(4096, 0, 1),
          .devices = kEveryDevice,
          .bytes = [](const WorkloadOptions& options) { return sizeof(float) * elements_of(options); },
          .make = make_gemm};
}

WorkloadType chain_type() {
  WorkloadType chain = gemm_type();
  chain.name = "chain";
  chain.help = "a service made of marked kernels: gemm with many short calls in a request";
  chain.parameters = shape_parameters(2048, 96, 32);
  return chain;
}

WorkloadType blas_gemm_type() {
  std::vector<Parameter> parameters = shape_parameters(4096, 0, 1);
  parameters.push_back(precision_parameter());
  return {
      .name = "blas_gemm",
      .help = "C += A B by cuBLAS or Eigen",
      .parameters = std::move(parameters),
      .devices = {.cpu = true, .cuda = true},
      .library = true,
      .bytes = [](const WorkloadOptions& options) { return bytes_of(precision_of(options)) * elements_of(options); },
      .make = make_blas_gemm};
}

}  // namespace smlease::kernels
