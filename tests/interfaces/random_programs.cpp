#include "interfaces/random_programs.hpp"

#include "support/tasks.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <deque>
#include <memory>
#include <optional>
#include <random>
#include <vector>

namespace smlease::testing {
namespace {

constexpr Word kLongestSide = 8;
constexpr std::size_t kCap = 400;  // The largest handle takes 256 bytes.
constexpr int kSteps = 40;
constexpr Word kPadding = 0xDEAD;

struct Arguments {
  Word seed = 0;
  bool fails = false;
  std::array<Mode, Mixing::kWindows> modes{};
};

// The log is the first operand.
Mixing mixing_of(const RunningTask& task) {
  const auto& arguments = *static_cast<const Arguments*>(task.values());
  if (arguments.fails) throw Error("as planned");
  Mixing mixing{.seed = arguments.seed, .log = task.operand(0).buffers[0].as<Word>()};
  for (std::size_t i = 1; i < task.operand_count(); ++i) {
    const auto view = MatrixView<Word>::of(task.operand(i));
    mixing.windows[i - 1] = {view.data(), static_cast<Word>(view.rows()), static_cast<Word>(view.cols()),
                             static_cast<Word>(view.ld()), static_cast<Word>(arguments.modes.at(i - 1))};
  }
  return mixing;
}

void launch_on_opencl(const OpenClTask& task, const Mixing& mixing) {
  static const OpenClProgram program(kMixingSource);
  const auto at = [&](std::size_t i) { return task.operand(i < task.operand_count() ? i : 0).buffers[0].address; };
  const auto numbers = [&](int i) {
    const Window& w = mixing.windows[i];
    return std::array{w.rows, w.cols, w.ld, w.mode};
  };
  task.launch(program, "mixing", {.global = 1}, mixing.seed, at(0), at(1), numbers(0), at(2), numbers(1), at(3),
              numbers(2));
}

AnyCodelet make_codelet(const RandomPrograms& options) {
  const auto on_fake = [](const DeviceTask& task) {
    auto* const fake = dynamic_cast<FakeQueue*>(&task.queue());
    if (fake != nullptr) fake->enqueue(mixing_of(task));
    return fake != nullptr;
  };
  return {"mixing",
          {.cpu = [](CpuTask& task) { mixing_of(task)(); },
           .cuda = [=](CudaTask& task) { on_fake(task) ? void() : options.launch(task, mixing_of(task)); },
           .opencl = [=](OpenClTask& task) { on_fake(task) ? void() : launch_on_opencl(task, mixing_of(task)); }}};
}

/// What the programs share. The first context has the cores, and each other one a device or a part of one.
struct Stage {
  Stage(const Hardware& hardware, const RandomPrograms& options)
      : runtime(Runtime::on(hardware)), codelet(make_codelet(options)) {
    contexts.push_back(runtime.context({.cpus = all, .sms = hardware.gpus.empty() ? 0 : 16, .shares = true}));
    for (int i = 0; std::cmp_less(i, hardware.gpus.size()); ++i) {
      contexts.push_back(runtime.context({.sms = 32, .gpu = i}));
      devices.emplace_back(runtime.gpu_memory(i), hardware.gpus[i]);
    }
    for (int i = 0; std::cmp_less(i, hardware.opencl.size()); ++i) {
      const int device_cores = hardware.machine.opencl[i].uses_cores ? 1 : 0;
      contexts.push_back(runtime.context({.cpus = device_cores, .opencl = OpenClSet::of({i}), .shares = true}));
      devices.emplace_back(runtime.opencl_memory(i), hardware.opencl[i]);
    }
    for (const auto& [memory, device] : devices) memory.set_cap(kCap);
  }

  Runtime runtime;
  AnyCodelet codelet;
  std::vector<Context> contexts;
  std::vector<std::pair<Memory, std::shared_ptr<Device>>> devices;
};

enum class State : std::uint8_t { valid, blank, failed };

/// A handle's memory, and what the interpreter takes its contents to be.
struct Root {
  Word ld = 0;
  std::vector<Word> home{};  // Empty if the runtime allocates.
  Device* device = nullptr;
  void* on_device = nullptr;
  std::vector<Word> values{};
  std::vector<State> states{};
};

/// A whole or a part.
struct Region {
  Matrix<Word> handle;
  Root* root = nullptr;
  Word first = 0;
  bool read_only = false;

  [[nodiscard]] Window window(Mode mode) const {
    return {&root->values[first], static_cast<Word>(handle.rows()), static_cast<Word>(handle.cols()), root->ld,
            static_cast<Word>(mode)};
  }
  void each(const std::function<void(Word row, Word col, Word index)>& visit) const {
    for (Word col = 0; col < handle.cols(); ++col) {
      for (Word row = 0; row < handle.rows(); ++row) visit(row, col, first + row + col * root->ld);
    }
  }
  [[nodiscard]] bool all(State state) const {
    bool same = true;
    each([&](Word, Word, Word index) { same &= root->states[index] == state; });
    return same;
  }
  void set(State state) const {
    each([&](Word, Word, Word index) { root->states[index] = state; });
  }
};

struct Log {
  Variable<Word> handle;
  std::optional<Word> expected{};
  bool commutes = false;
};

class Program {
 public:
  Program(const Stage& stage, unsigned seed) : stage_(stage), random_(seed), faulty_(seed % 2 == 0) {}

  void run() {
    for (Word i = 1 + pick(3); i > 0; --i) add_root();
    for (int step = 0; step < kSteps; ++step) take_step();
    for (const Log& log : logs_) check(log);
    regions_.clear();
    previous_.clear();
    for (Root& root : roots_) check_home(root);
  }

 private:
  Word pick(std::size_t count) { return static_cast<Word>(random_() % count); }

  void take_step() {
    const Region region = regions_[pick(regions_.size())];
    const Word choice = pick(40);
    if (choice < 28) return submit(region);
    if (choice < 32) return add_split(region);
    if (choice < 34) return check_read(region);
    if (choice == 34 && !region.read_only) return overwrite(region);
    if (choice == 35 && !region.read_only && faulty_) return invalidate(region.handle), region.set(State::blank);
    if (choice == 36) return regions_.resize(roots_.size() + pick(regions_.size() - roots_.size() + 1));
    prefetch(region.handle, static_cast<MemoryId>(pick(stage_.devices.size() + 1)));
  }

  static void move_home(Root& root, Direction direction) {
    const Address host{root.home.data()};
    const Address device{root.on_device};
    const bool in = direction == Direction::to_device;
    // A queue finishes its work before it goes.
    root.device->make_queue({})->copy(
        {direction, in ? device : host, in ? host : device, root.home.size() * sizeof(Word)});
  }

  void add_root() {
    const Word rows = 1 + pick(kLongestSide);
    const Word cols = 1 + pick(kLongestSide);
    Root& root = roots_.emplace_back(Root{.ld = rows + pick(3)});
    root.values.resize(std::size_t{root.ld} * cols, kPadding);
    root.states.resize(root.values.size());
    for (Word k = 0; k < rows * cols; ++k) root.values[k % rows + k / rows * root.ld] = pick(1000);

    const Word place = pick(4);
    if (place != 0) root.home = root.values;
    const Registry* registry = &stage_.runtime;
    if (place == 1) {
      const auto& [memory, device] = stage_.devices[pick(stage_.devices.size())];
      registry = &memory;
      root.device = device.get();
      root.on_device = device->allocate(root.home.size() * sizeof(Word));
      move_home(root, Direction::to_device);
    }
    Word* const home = place == 1 ? static_cast<Word*>(root.on_device) : root.home.data();
    const Region& region = regions_.emplace_back(Region{registry->matrix(home, rows, cols, root.ld), &root});
    if (place == 0) faulty_ ? region.set(State::blank) : overwrite(region);
    set_reducer(region.handle, {.init = [](MatrixView<Word> x) { each_of(x, x, [](Word& a, Word) { a = 0; }); },
                                .combine = [](auto x, auto y) { each_of(x, y, [](Word& a, Word b) { a += b; }); },
                                .reproducible = pick(2) == 0});
  }

  static void each_of(MatrixView<Word> x, auto y, auto visit) {
    for (std::size_t k = 0; k < x.rows() * x.cols(); ++k)
      visit(x(k % x.rows(), k / x.rows()), y(k % x.rows(), k / x.rows()));
  }

  void add_split(const Region& whole) {
    const Word halo = pick(5) == 0 ? 1 : 0;
    const Cut down = blocks(1 + pick(std::min<std::size_t>(whole.handle.rows(), 3))).halo(halo);
    const Cut across = tiles(2 + pick(kLongestSide));
    const auto parts = split(whole.handle, down, across);
    for (std::size_t i = 0; i < parts.ranges(0).size(); ++i) {
      for (std::size_t j = 0; j < parts.ranges(1).size(); ++j) {
        const auto first = static_cast<Word>(parts.ranges(0)[i].first + parts.ranges(1)[j].first * whole.root->ld);
        regions_.push_back({parts(i, j), whole.root, whole.first + first, whole.read_only || halo > 0});
      }
    }
  }

  using Uses = std::vector<std::pair<Region, Mode>>;

  Uses choose_uses(const Region& first) {
    static constexpr std::array kModes{Mode::read,       Mode::read,    Mode::write,   Mode::read_write,
                                       Mode::read_write, Mode::scratch, Mode::commute, Mode::reduce};
    // Runs of one mode on one handle are what commuting and reducing are about.
    Uses uses =
        !previous_.empty() && pick(3) == 0 ? Uses{previous_.front()} : Uses{{first, kModes.at(pick(kModes.size()))}};
    for (Word more = pick(Mixing::kWindows); more > 0; --more) {
      uses.emplace_back(pick(6) == 0 ? uses.front().first : regions_[pick(regions_.size())],
                        kModes.at(pick(kModes.size())));
    }
    // A failure skips the commuting tasks that happen to run after it, so they may have no other outputs.
    const auto commuter = std::ranges::find(uses, Mode::commute, &Uses::value_type::second);
    for (auto use = uses.begin(); use != uses.end(); ++use) {
      const bool extra_output = faulty_ && commuter != uses.end() && use != commuter && writes(use->second);
      if (extra_output || use->first.read_only) use->second = Mode::read;
    }
    return previous_ = uses;
  }

  void submit(const Region& first) {
    const Uses uses = choose_uses(first);
    Arguments arguments{.seed = pick(1000), .fails = faulty_ && pick(25) == 0};
    Log log{stage_.runtime.variable<Word>()};
    std::vector<Access> accesses{write(log.handle)};
    std::size_t bytes = sizeof(Word);
    for (const auto& [region, mode] : uses) {
      arguments.modes.at(accesses.size() - 1) = mode;
      accesses.push_back({region.handle.data().get(), mode});
      bytes += region.handle.bytes();
      log.commutes |= mode == Mode::commute;
    }

    const Context& context = stage_.contexts[bytes > kCap ? 0 : pick(stage_.contexts.size())];
    TaskOptions options{.priority = pick(8) == 0 ? 1 : 0};
    if (const auto workers = context.workers(); bytes <= kCap && pick(2) == 0)
      options.worker = workers[pick(workers.size())].id;
    try {
      context.submit_any(stage_.codelet, accesses, std::as_bytes(std::span(&arguments, 1)), options);
    } catch (const UsageError& error) {
      EXPECT_TRUE(writes_beside_a_relative(uses)) << error.what();
      return;
    }
    log.expected = interpret(uses, arguments);
    commuter_failed_ |= log.commutes && !log.expected;
    logs_.push_back(std::move(log));
  }

  static bool writes_beside_a_relative(const Uses& uses) {
    return std::ranges::any_of(uses, [&](const auto& use) {
      return writes(use.second) && std::ranges::count(uses, use.first.root, [](auto& u) { return u.first.root; }) > 1;
    });
  }

  static std::optional<Word> interpret(const Uses& uses, const Arguments& arguments) {
    const bool runs = !arguments.fails && std::ranges::all_of(uses, [](const auto& use) {
      return !reads(use.second) || use.second == Mode::reduce || use.first.all(State::valid);
    });
    Word hash = 0;
    Mixing mixing{.seed = arguments.seed, .log = &hash};
    Window* window = mixing.windows;
    for (const auto& [region, mode] : uses) {
      if (mode == Mode::scratch) continue;
      *window++ = region.window(mode);
      if (!runs && writes(mode)) region.set(State::failed);
      const bool starts = runs && mode == Mode::reduce && region.all(State::blank);
      if (starts) region.each([&values = region.root->values](Word, Word, Word index) { values[index] = 0; });
      if (starts || (runs && mode == Mode::write)) region.set(State::valid);
    }
    if (!runs) return std::nullopt;
    mixing();
    return hash;
  }

  void overwrite(const Region& region) {
    const auto view = acquire(write(region.handle));
    region.each([&](Word row, Word col, Word index) { view(row, col) = region.root->values[index] = pick(1000); });
    region.set(State::valid);
  }

  static void check_read(const Region& region) {
    if (!region.all(State::valid)) {
      EXPECT_THROW(static_cast<void>(acquire(read(region.handle))), Error);
      return;
    }
    const auto view = acquire(read(region.handle));
    int wrong = 0;
    region.each([&](Word row, Word col, Word index) { wrong += view(row, col) != region.root->values[index] ? 1 : 0; });
    EXPECT_EQ(wrong, 0) << region.handle.name();
  }

  void check(const Log& log) const {
    try {
      const Word found = *acquire(read(log.handle));
      if (log.commutes && !log.expected) return;  // It may have overtaken the task that failed.
      EXPECT_EQ(found, log.expected) << "task " << &log - logs_.data();
    } catch (const TaskError& error) {
      EXPECT_TRUE(!log.expected || (log.commutes && commuter_failed_)) << error.what();
    }
  }

  static void check_home(Root& root) {
    if (root.device != nullptr) {
      move_home(root, Direction::to_host);
      root.device->release(root.on_device, root.home.size() * sizeof(Word));
    }
    int wrong = 0;
    for (std::size_t i = 0; i < root.home.size(); ++i)
      wrong += root.states[i] == State::valid && root.home[i] != root.values[i];
    EXPECT_EQ(wrong, 0) << "at home";
  }

  const Stage& stage_;
  std::mt19937 random_;
  const bool faulty_;
  std::deque<Root> roots_;
  std::vector<Region> regions_;
  Uses previous_;
  std::vector<Log> logs_;
  bool commuter_failed_ = false;
};

}  // namespace

void check_random_programs(const Hardware& hardware, const RandomPrograms& options) {
  const char* const chosen = std::getenv("SMLEASE_RANDOM_PROGRAMS");
  const unsigned long count = chosen != nullptr ? std::stoul(chosen) : options.count;
  const Stage stage(hardware, options);
  std::vector<std::jthread> threads;
  threads.reserve(options.threads);
  for (unsigned first = 0; first < options.threads; ++first) {
    threads.emplace_back([&, first] {
      for (unsigned seed = first; seed < count && !::testing::Test::HasFailure(); seed += options.threads) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        EXPECT_NO_THROW(Program(stage, seed).run());
      }
    });
  }
  threads.clear();

  for (const Context& context : stage.contexts) static_cast<void>(message_of<TaskError>([&] { context.wait(); }));
  for (const auto& [memory, device] : stage.devices) {
    EXPECT_LE(memory.use().peak, kCap);
    EXPECT_GT(memory.use().evictions, 0U);
    EXPECT_EQ(memory.use().used, 0U);
  }
  EXPECT_GT(stage.runtime.data_counters().on_devices.count, 0U);
}

}  // namespace smlease::testing
