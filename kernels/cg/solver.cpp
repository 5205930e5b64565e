#include <smlease/kernels/cg/solver.hpp>

#include <smlease/kernels/cg/steps.hpp>
#include <smlease/kernels/support/setup.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace smlease::cg {
namespace {

using kernels::SparseEntry;
using kernels::SparseMatrix;

double entry_at(const SparseMatrix& a, std::uint32_t row, std::uint32_t column) {
  const auto place = [](const SparseEntry& entry) { return std::pair(entry.row, entry.column); };
  const auto found = std::ranges::lower_bound(a.entries, std::pair(row, column), {}, place);
  return found != a.entries.end() && place(*found) == std::pair(row, column) ? found->value : 0;
}

// Messages count rows and columns from 1, as files do.
void require_solvable(const SparseMatrix& a, std::size_t right_side_size) {
  constexpr double kRounding = 1e-6;
  const auto refuse = [](const std::string& need) { throw UsageError("conjugate gradient needs " + need); };
  if (a.rows != a.columns || a.rows == 0)
    refuse(fmt::format("a square matrix, not one of {} by {}", a.rows, a.columns));
  if (right_side_size != a.rows) refuse(fmt::format("a right side of {} elements, not {}", a.rows, right_side_size));
  if (std::cmp_greater(a.entries.size(), std::numeric_limits<int>::max())) refuse("fewer than 2^31 entries");
  for (std::uint32_t row = 0; row < a.rows; ++row) {
    if (const double value = entry_at(a, row, row); !(value > 0)) {
      refuse(fmt::format("a positive definite matrix, but row {} has {} on the diagonal", row + 1, value));
    }
  }
  for (const auto& [row, column, value] : a.entries) {
    if (const double mirrored = entry_at(a, column, row); std::abs(value - mirrored) > kRounding * std::abs(value)) {
      refuse(fmt::format("a symmetric matrix, but entry ({0}, {1}) is {2} and entry ({1}, {0}) is {3}", row + 1,
                         column + 1, value, mirrored));
    }
  }
}

template <class T>
Vector<T> handle_of(const Runtime& runtime, std::span<const T> values) {
  const Vector<T> handle = runtime.vector<T>(values.size());
  const auto host = acquire(write(handle));
  std::ranges::copy(values, host.begin());
  return handle;
}

/// A vector that some steps write by block and others read whole.
struct BlockedVector {
  BlockedVector(const Runtime& runtime, std::size_t size, std::size_t count) : whole(runtime.vector<double>(size)) {
    if (count == 1) {
      parts = {whole};
    } else {
      const Parts split_up = split(whole, blocks(count));
      parts.assign(split_up.begin(), split_up.end());
    }
  }

  Vector<double> whole;
  std::vector<Vector<double>> parts;
};

/// Some rows of the matrix, compressed, and of the vectors that are only used by block.
struct RowBlock {
  RowBlock(const Runtime& runtime, const SparseMatrix& a, std::span<const double> right_side, Range rows)
      : first(rows.first),
        b(handle_of(runtime, right_side.subspan(rows.first, rows.count))),
        x(runtime.vector<double>(rows.count)),
        r(runtime.vector<double>(rows.count)),
        q(runtime.vector<double>(rows.count)) {
    std::vector<int> ends(rows.count + 1);
    std::vector<int> places;
    std::vector<double> numbers;
    auto entry = std::ranges::lower_bound(a.entries, first, {}, &SparseEntry::row);
    for (; entry != a.entries.end() && entry->row < first + rows.count; ++entry) {
      places.push_back(static_cast<int>(entry->column));
      numbers.push_back(entry->value);
      ends[entry->row - first + 1] = static_cast<int>(numbers.size());  // No row is empty.
    }
    offsets = handle_of<int>(runtime, ends);
    columns = handle_of<int>(runtime, places);
    values = handle_of<double>(runtime, numbers);
  }

  std::size_t first;
  Vector<int> offsets;
  Vector<int> columns;
  Vector<double> values;
  Vector<double> b, x, r, q;
};

auto make_codelets(Devices devices) {
  using kernels::codelet_for;
  return std::tuple(
      codelet_for(devices, "cg start", kCpuSteps.start, kCudaSteps.start, kOpenClSteps.start),
      codelet_for(devices, "cg multiply", kCpuSteps.multiply, kCudaSteps.multiply, kOpenClSteps.multiply),
      codelet_for(devices, "cg advance", kCpuSteps.advance, kCudaSteps.advance, kOpenClSteps.advance),
      codelet_for(devices, "cg redirect", kCpuSteps.redirect, kCudaSteps.redirect, kOpenClSteps.redirect));
}

}  // namespace

struct Solver::State {
  decltype(make_codelets({})) codelets;
  BlockedVector p, rr, next_rr, pq;
  std::vector<RowBlock> blocks{};
};

Solver::Solver(const Runtime& runtime, const SparseMatrix& a, std::span<const double> b, const SolverOptions& options) {
  require_solvable(a, b.size());
  const std::size_t count = std::clamp<std::size_t>(options.blocks, 1, a.rows);
  const auto terms = [&] { return BlockedVector(runtime, count, count); };
  state_ = std::make_unique<State>(
      State{make_codelets(options.devices), BlockedVector(runtime, a.rows, count), terms(), terms(), terms()});
  for (const Range rows : blocks(count).ranges(a.rows)) state_->blocks.emplace_back(runtime, a, b, rows);
}

Solver::~Solver() = default;

void Solver::start(const Context& context) {
  auto& [codelets, p, rr, next_rr, pq, blocks] = *state_;
  for (std::size_t i = 0; const RowBlock& block : blocks) {
    context.submit(std::get<0>(codelets), read(block.b), write(block.x), write(block.r), write(p.parts[i]),
                   write(rr.parts[i]));
    ++i;
  }
}

Request Solver::iterate(const Context& context) {
  auto& [codelets, p, rr, next_rr, pq, blocks] = *state_;
  const auto& [start, multiply, advance, redirect] = codelets;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const RowBlock& block = blocks[i];
    context.submit(multiply, read(block.offsets), read(block.columns), read(block.values), block.first, read(p.whole),
                   write(block.q), write(pq.parts[i]));
  }
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const RowBlock& block = blocks[i];
    context.submit(advance, read(rr.whole), read(pq.whole), read(p.parts[i]), read(block.q), read_write(block.x),
                   read_write(block.r), write(next_rr.parts[i]));
  }
  Request last;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    last.push_back(
        context.submit(redirect, read(next_rr.whole), read(rr.whole), read(blocks[i].r), read_write(p.parts[i])));
  }
  std::swap(rr, next_rr);
  return last;
}

double Solver::residual_norm() const {
  const auto terms = acquire(read(state_->rr.whole));
  return std::sqrt(std::reduce(terms.begin(), terms.end()));
}

std::vector<double> Solver::solution() const {
  std::vector<double> x;
  for (const RowBlock& block : state_->blocks) {
    const auto part = acquire(read(block.x));
    x.insert(x.end(), part.begin(), part.end());
  }
  return x;
}

SparseMatrix laplacian_matrix(std::size_t side) {
  const auto n = static_cast<std::uint32_t>(side);
  SparseMatrix a{.rows = n * n, .columns = n * n};
  for (std::uint32_t i = 0; i < a.rows; ++i) {
    if (i >= n) a.entries.push_back({i, i - n, -1});
    if (i % n > 0) a.entries.push_back({i, i - 1, -1});
    a.entries.push_back({i, i, 4});
    if (i % n + 1 < n) a.entries.push_back({i, i + 1, -1});
    if (i + n < a.rows) a.entries.push_back({i, i + n, -1});
  }
  return a;
}

std::vector<double> product(const SparseMatrix& a, std::span<const double> x) {
  if (x.size() != a.columns) {
    throw UsageError(fmt::format("a matrix of {} columns cannot multiply {} elements", a.columns, x.size()));
  }
  std::vector<double> y(a.rows);
  for (const auto& [row, column, value] : a.entries) y[row] += value * x[column];
  return y;
}

}  // namespace smlease::cg
