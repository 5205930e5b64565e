// growth_benchmark [TEXT]: for each count in the interface whose name has TEXT, the processor time at one size and at
// ten times that. A ratio near 10 is linear.
#include <smlease/smlease.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <functional>
#include <future>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace sl = smlease;

namespace {

constexpr auto kNothing = [] {};
constexpr auto kAddOne = [](sl::VectorView<int> x) { ++x[0]; };
constexpr auto kFill = [](sl::VectorView<int> x) { std::ranges::fill(x, 1); };

/// What every case starts with: a context on one core, and `n` numbers.
struct Setup {
  explicit Setup(std::size_t count) : n(count), values(count) {}

  std::size_t n;
  std::vector<int> values;
  sl::Runtime runtime{{.gpus = 0, .opencl = 0, .models = ""}};
  sl::Context context = runtime.context({.cpus = 1, .lends = true, .shares = true});

  [[nodiscard]] sl::Vector<int> whole() { return runtime.vector(std::span{values}); }
  [[nodiscard]] sl::Parts<sl::Vector<int>> parts() { return sl::split(whole(), sl::blocks(n)); }
  [[nodiscard]] std::vector<sl::Vector<int>> handles() {
    return times([this](std::size_t i) { return runtime.vector(std::span{values}.subspan(i, 1)); });
  }

  template <class Make>
  std::vector<std::invoke_result_t<Make, std::size_t>> times(Make make) const {
    std::vector<std::invoke_result_t<Make, std::size_t>> made;
    made.reserve(n);
    for (std::size_t i = 0; i < n; ++i) made.push_back(make(i));
    return made;
  }

  template <class Handles>
  void one_task_on(const Handles& all, sl::Mode mode) const {
    static const sl::AnyCodelet codelet{"all", {.cpu = [](sl::CpuTask&) {}}};
    context.submit_any(codelet, times([&](std::size_t i) { return sl::Access{all[i].data().get(), mode}; })).wait();
  }

  void contexts(const sl::ContextOptions& options) const {
    for (const sl::Context& other : times([&](std::size_t) { return runtime.context(options); })) {
      if (!other.workers().empty()) other.submit(kNothing).wait();
    }
  }

  /// Calls `action` while a task keeps the core.
  void while_busy(const std::function<void()>& action) const {
    std::promise<void> begun;
    std::promise<void> over;
    const sl::Task busy = context.submit([&] { begun.set_value(), over.get_future().wait(); });
    begun.get_future().wait();
    action();
    over.set_value();
    busy.wait();
  }

  void cancel_one_by_one(const sl::Context& where) const {
    for (const sl::Task& task : times([&](std::size_t) { return where.submit(kNothing); })) where.cancel(task);
  }
};

void expect_failure(const sl::Context& context) try {
  context.wait();
  throw std::logic_error("no task has failed");
} catch (const sl::TaskError&) {
  // As it should.
}

void every_other_part_unwritten(Setup& s) {
  const auto whole = s.runtime.vector<int>(s.n);
  const auto parts = sl::split(whole, sl::blocks(s.n));
  const auto again = sl::split(whole, sl::tiles(1));
  for (std::size_t i = 0; i < s.n; i += 2) s.context.submit(kFill, sl::write(parts[i]));
  s.context.submit([](auto) {}, sl::read(again[0])).wait();
}

struct Case {
  std::string_view name;
  std::size_t size;
  void (*run)(Setup&);
};

const std::vector<Case> kCases{
    {"plain contexts", 100, [](Setup& s) { s.contexts({}); }},
    {"sharing contexts", 100, [](Setup& s) { s.contexts({.cpus = s.context.lease().cpus, .shares = true}); }},
    {"borrowers", 100, [](Setup& s) { s.contexts({.borrows = true}); }},
    {"nested contexts", 100, [](Setup& s) { s.times([&](std::size_t) { return s.context.context({}); }); }},
    {"tasks", 10'000, [](Setup& s) { s.times([&](std::size_t) { return s.context.submit(kNothing); }); }},
    {"priorities", 1000,
     [](Setup& s) {
       s.while_busy([&] {
         s.times([&](std::size_t i) { return s.context.submit({.priority = static_cast<int>(i)}, kNothing); });
       });
     }},
    {"codelets", 1000,
     [](Setup& s) {
       s.times([&](std::size_t i) {
         return s.context.submit(sl::Codelet{std::to_string(i), sl::on_cpu([](sl::CpuTask&) {})});
       });
     }},
    {"tasks in one after", 1000,
     [](Setup& s) {
       s.while_busy([&] {
         s.context.submit({.after = s.times([&](std::size_t) { return s.context.submit(kNothing); })}, kNothing);
       });
     }},
    {"failed tasks", 1000,
     [](Setup& s) {
       const auto tasks =
           s.times([&](std::size_t) { return s.context.submit([] { throw std::runtime_error("no"); }); });
       expect_failure(s.context);
     }},
    {"cancelling parked tasks", 1000,
     [](Setup& s) {
       const sl::Context empty = s.runtime.context({});
       s.cancel_one_by_one(empty);
       expect_failure(empty);
     }},
    {"cancelling ready tasks", 1000,
     [](Setup& s) {
       s.while_busy([&] { s.cancel_one_by_one(s.context); });
       expect_failure(s.context);
     }},
    {"handles", 1000, [](Setup& s) { static_cast<void>(s.handles()); }},
    {"interleaved rows", 1000,
     [](Setup& s) {
       std::vector<int> matrix(4 * s.n);
       s.times([&](std::size_t i) { return s.runtime.matrix(&matrix[i], 1, 4, s.n); });
     }},
    {"handles in one task", 1000, [](Setup& s) { s.one_task_on(s.handles(), sl::Mode::read_write); }},
    {"commuting handles in one task", 1000, [](Setup& s) { s.one_task_on(s.handles(), sl::Mode::commute); }},
    {"parts", 1000, [](Setup& s) { s.context.submit_each(kAddOne, sl::read_write(s.parts())); }},
    {"parts in one task", 1000, [](Setup& s) { s.one_task_on(s.parts(), sl::Mode::read_write); }},
    {"unwritten parts", 1000, every_other_part_unwritten},
    {"splits of one handle", 1000,
     [](Setup& s) {
       const auto whole = s.whole();
       for (const auto& parts : s.times([&](std::size_t) { return sl::split(whole, sl::blocks(2)); })) {
         s.context.submit_each([](auto) {}, sl::read(parts));
       }
     }},
    {"readers of one handle", 10'000,
     [](Setup& s) {
       const auto whole = s.whole();
       s.while_busy([&] { s.times([&](std::size_t) { return s.context.submit([](auto) {}, sl::read(whole)); }); });
     }},
    {"commuting tasks", 10'000,
     [](Setup& s) {
       const auto whole = s.whole();
       s.times([&](std::size_t) { return s.context.submit(kAddOne, sl::commute(whole)); });
     }},
    {"reducing tasks", 10'000,
     [](Setup& s) {
       const auto sum = s.runtime.vector(std::span{s.values}.first(1));
       sl::set_reducer(sum, {.init = [](auto x) { x[0] = 0; }, .combine = [](auto x, auto y) { x[0] += y[0]; }});
       s.times([&](std::size_t) { return s.context.submit(kAddOne, sl::reduce(sum)); });
     }},
    {"views held at once", 1000,
     [](Setup& s) {
       const auto whole = s.whole();
       s.times([&](std::size_t) {
         return std::unique_ptr<const sl::Acquired<sl::VectorView<const int>>>(new auto(sl::acquire(sl::read(whole))));
       });
     }},
    {"callbacks", 1000,
     [](Setup& s) {
       const auto whole = s.whole();
       for (std::size_t i = 0; i < s.n; ++i) sl::acquire(sl::read(whole), [](auto) {});
     }},
};

// The least of three runs.
double milliseconds(const Case& tried, std::size_t size) {
  double least = 0;
  for (int round = 0; round < 3; ++round) {
    Setup setup(size);
    const std::clock_t start = std::clock();
    tried.run(setup);
    setup.runtime.wait();
    const double time = 1000 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    least = round == 0 ? time : std::min(least, time);
  }
  return least;
}

}  // namespace

int main(int argc, char** argv) {
  fmt::print("{:30} {:>6} {:>9} {:>14} {:>6}\n", "count of", "size", "time, ms", "ten times, ms", "ratio");
  for (const Case& tried : kCases) {
    if (argc > 1 && tried.name.find(argv[1]) == std::string_view::npos) continue;
    const double small = milliseconds(tried, tried.size);
    const double large = milliseconds(tried, 10 * tried.size);
    fmt::print("{:30} {:6} {:9.2f} {:14.2f} {:6.1f}\n", tried.name, tried.size, small, large, large / small);
    std::fflush(stdout);
  }
}
