// The stencil again, written once in Kokkos for whichever back ends that was built with.
#include <smlease/contexts/kokkos.hpp>
#include <smlease/kernels/support/accumulator.hpp>
#include <smlease/kernels/workloads/builtin.hpp>

#include <optional>
#include <utility>

namespace smlease::kernels {

/// Kokkos wants a kernel's type outside any unnamed namespace.
struct KokkosStencil {
  const float* grid;
  std::size_t n;
  Sink y;

  KOKKOS_FUNCTION void operator()(std::size_t i) const {
    const float* cells = grid;
    const auto cell = [cells](std::size_t at) { return cells[at]; };
    y.data[i] += y.step * laplacian(cell, n, (y.first + i) / n, (y.first + i) % n);
  }
};

namespace {

constexpr Noise kInput{.seed = 1};

template <class Space>
void apply(const Space& space, Call call, std::size_t n, ConstFloats grid, Floats y) {
  Kokkos::parallel_for("stencil", Kokkos::RangePolicy<Space, Kokkos::IndexType<std::size_t>>(space, 0, y.size()),
                       KokkosStencil{grid.data(), n, call.into(y)});
}

void stencil_cpu(CpuTask& task, KokkosSpaces* spaces, Call call, std::size_t n, ConstFloats grid, Floats y) {
  using HostSpace = KokkosSpaces::HostSpace;
  if (KOKKOS_VERSION < 40300 && std::string_view(HostSpace::name()) == "Serial") {
    apply(HostSpace(), call, n, grid, y);  // This kernel has no scratch memory, so tasks need not take turns.
  } else {
    apply<HostSpace>(spaces->on(task), call, n, grid, y);
  }
}

#ifdef KOKKOS_ENABLE_CUDA
constexpr Devices kDevices{.cpu = true, .cuda = true};

void stencil_cuda(CudaTask& task, KokkosSpaces* spaces, Call call, std::size_t n, ConstFloats grid, Floats y) {
  apply(spaces->on(task), call, n, grid, y);
}
#else
constexpr Devices kDevices{.cpu = true};
constexpr void (*stencil_cuda)(CudaTask&, KokkosSpaces*, Call, std::size_t, ConstFloats, Floats) = nullptr;
#endif

class KokkosWorkload final : public Workload {
 public:
  explicit KokkosWorkload(const DataSetup& data) {
    const std::size_t n = data.options.arguments.count("n");
    const auto stencil = codelet_for(data.options.devices, "kokkos", stencil_cpu, stencil_cuda);
    const auto add = [this, stencil, n, grid = data.noise(n * n, kInput)](Context& context, const Call& call,
                                                                          const Vector<float>& y) {
      return context.submit(stencil, &spaces_, call, n, read(grid), read_write(y));
    };
    const auto expected = [n](std::size_t i) { return Expected{laplacian(kInput, n, i / n, i % n)}; };
    stencil_ = make_accumulator(data, {cut(n * n, data.options.parts, n), add, expected});
  }

  Request submit(Context& context, bool native) override { return stencil_->submit(context, native); }

  std::optional<std::string> fault() override { return stencil_->fault(); }

 private:
  KokkosSpaces spaces_;
  std::unique_ptr<Workload> stencil_;
};

std::unique_ptr<Workload> make_kokkos(Runtime& runtime, Context& setup, const WorkloadOptions& options) {
  // Kokkos starts once in a process, and the application may have done that.
  static const auto session = Kokkos::is_initialized() ? nullptr : std::make_unique<Kokkos::ScopeGuard>();
  return std::make_unique<KokkosWorkload>(DataSetup{runtime, setup, options});
}

}  // namespace

std::optional<WorkloadType> kokkos_type() {
  WorkloadType type = stencil_type();
  type.name = "kokkos";
  type.help = "the stencil as a Kokkos kernel";
  type.devices = kDevices;
  type.library = true;
  type.make = make_kokkos;
  return type;
}

}  // namespace smlease::kernels
