#include <smlease/kernels/support/accumulator.hpp>
#include <smlease/kernels/support/matrix_market.hpp>
#include <smlease/kernels/workloads/builtin.hpp>

#include <cmath>
#include <limits>
#include <numeric>

namespace smlease::kernels {
namespace {

using Indices = VectorView<const std::uint32_t>;

constexpr Noise kVector{.seed = 1};
constexpr Noise kValues{.seed = 2};
constexpr std::size_t kSpmvGranule = 256;
constexpr double kRounding = 1e-4;

void spmv_cpu(CpuTask& /*task*/, Call call, Indices starts, Indices columns, ConstFloats values, ConstFloats x,
              Floats y) {
  for (std::size_t i = 0; i < y.size(); ++i) {
    float sum = 0;
    for (std::size_t e = starts[call.first + i]; e < starts[call.first + i + 1]; ++e) sum += values[e] * x[columns[e]];
    y[i] += call.step * sum;
  }
}

void spmv_cuda(CudaTask& task, Call call, Indices starts, Indices columns, ConstFloats values, ConstFloats x,
               Floats y) {
  task.cuda().launch(
      launches(call.native).spmv({starts.data(), columns.data(), values.data()}, x.data(), call.into(y)));
}

void spmv_opencl(OpenClTask& task, Call call, Indices starts, Indices columns, ConstFloats values, ConstFloats x,
                 Floats y) {
  task.launch(opencl_program(), "spmv", {.global = y.size()}, starts, columns, values, x, call.first, call.step, y);
}

/// Compressed sparse rows.
struct Rows {
  std::size_t width = 0;
  std::vector<std::uint32_t> starts{0};
  std::vector<std::uint32_t> columns{};
  std::vector<float> values{};
};

Rows read_rows(const std::string& path) {
  const SparseMatrix matrix = read_matrix_market(path);
  Rows rows{.width = matrix.columns, .starts = std::vector<std::uint32_t>(std::size_t{matrix.rows} + 1)};
  rows.columns.reserve(matrix.entries.size());
  rows.values.reserve(matrix.entries.size());
  for (const SparseEntry& entry : matrix.entries) {
    ++rows.starts[entry.row + 1];
    rows.columns.push_back(entry.column);
    rows.values.push_back(static_cast<float>(entry.value));
  }
  std::partial_sum(rows.starts.begin(), rows.starts.end(), rows.starts.begin());
  // A device has no empty buffers.
  rows.columns.resize(std::max<std::size_t>(1, rows.columns.size()));
  rows.values.resize(rows.columns.size());
  return rows;
}

/// Rows of 1 to 2 * `mean` - 1 entries, in random columns.
Rows generate_rows(std::size_t n, std::size_t mean) {
  Rows rows{.width = n};
  for (std::size_t row = 0; row < n; ++row) {
    for (std::size_t left = 1 + scramble(~row) % (2 * mean - 1); left > 0; --left) {
      rows.columns.push_back(scramble(rows.values.size()) % n);
      rows.values.push_back(kValues(rows.values.size()));
    }
    rows.starts.push_back(rows.values.size());
  }
  return rows;
}

/// The rows are there twice while they are copied into handles.
double bytes_of_matrix(double rows, double columns, double entries) { return 16 * entries + 28 * rows + 4 * columns; }

double spmv_bytes(const WorkloadOptions& options) {
  const Arguments& arguments = options.arguments;
  if (const std::string& file = arguments.text("file"); !file.empty()) {
    const SparseMatrix matrix = read_matrix_market(file);
    return bytes_of_matrix(matrix.rows, matrix.columns, static_cast<double>(matrix.entries.size()));
  }
  const double entries = arguments.number("n") * arguments.number("per_row");
  if (entries > std::numeric_limits<std::int32_t>::max()) throw UsageError("n times per_row must be below 2^31");
  return bytes_of_matrix(arguments.number("n"), arguments.number("n"), entries);
}

std::unique_ptr<Workload> make_spmv(Runtime& runtime, Context& setup, const WorkloadOptions& options) {
  const DataSetup data{runtime, setup, options};
  const std::string& file = options.arguments.text("file");
  const Rows rows =
      file.empty() ? generate_rows(options.arguments.count("n"), options.arguments.count("per_row")) : read_rows(file);

  std::vector<Expected> reference(rows.starts.size() - 1);
  for (std::size_t row = 0; row < reference.size(); ++row) {
    for (std::size_t e = rows.starts[row]; e < rows.starts[row + 1]; ++e) {
      const double term = double{rows.values[e]} * kVector(rows.columns[e]);
      reference[row].value += term;
      reference[row].slack += kRounding * std::abs(term) + std::numeric_limits<float>::min();
    }
  }
  const auto spmv = codelet_for(options.devices, "spmv", spmv_cpu, spmv_cuda, spmv_opencl);
  const auto add = [spmv, starts = data.copy_of(rows.starts), columns = data.copy_of(rows.columns),
                    values = data.copy_of(rows.values),
                    x = data.noise(rows.width, kVector)](Context& context, const Call& call, const Vector<float>& y) {
    return context.submit(spmv, call, read(starts), read(columns), read(values), read(x), read_write(y));
  };
  return make_accumulator(data, {cut(reference.size(), options.parts, kSpmvGranule), add,
                                 [reference = std::move(reference)](std::size_t i) { return reference[i]; }});
}

}  // namespace

WorkloadType spmv_type() {
  return {.name = "spmv",
          .help = "a sparse matrix in compressed rows times a vector",
          .parameters = {Parameter::count("n", 1 << 20, "rows of the generated matrix").without_gpu(1 << 16),
                         Parameter::count("per_row", 12, "its mean entries in a row", 1, 1 << 16),
                         Parameter::file("file", "a Matrix Market file to use instead"), calls_parameter()},
          .devices = kEveryDevice,
          .bytes = spmv_bytes,
          .make = make_spmv};
}

}  // namespace smlease::kernels
