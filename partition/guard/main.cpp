// smlease-guard [--explain] NVCC ARGUMENTS... -o OBJECT
// Runs the compiler, and adds the direct form of each kernel to the PTX that it makes on the way. Fails if a marked
// kernel would compute something else than its original. With --explain, says why a kernel has no workers.
#include <smlease/partition/guard/nvcc_steps.hpp>
#include <smlease/partition/guard/ptx_scan.hpp>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>
#include <sstream>

namespace {

namespace fs = std::filesystem;

class Compilation {
 public:
  explicit Compilation(std::vector<std::string> command) : command_(std::move(command)) {
    const auto option = std::ranges::find(command_, "-o");
    if (command_.end() - option < 2) {
      throw std::invalid_argument("usage: smlease-guard [--explain] NVCC ARGUMENTS... -o OBJECT");
    }
    object_ = option[1];
    folder_ = object_ + ".smlease-guard";
  }
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  ~Compilation() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  [[nodiscard]] bool run(bool explains) {
    bool compiled = compile_with("-DSMLEASE_GUARDED");
    if (needs_direct_only_ && errors_.empty()) compiled = compile_with("-DSMLEASE_DIRECT_ONLY");
    if (explains) print("note", notes_);
    print("error", errors_);
    if (!compiled && fs::is_regular_file(object_)) fs::remove(object_);
    return compiled;
  }

 private:
  bool compile_with(const char* definition) {
    command_.emplace_back(definition);
    fs::remove_all(folder_);
    fs::create_directories(folder_);
    smlease::detail::NvccSteps steps(command_, object_, folder_);
    if (!steps.make_ptx()) return false;
    const std::vector<fs::path> files = steps.ptx_files();
    if (files.empty()) {
      errors_.insert(
          "the compiler left no PTX to check; if the target has no marked kernel, set its property "
          "SMLEASE_KERNEL_GUARD to OFF");
    }
    needs_direct_only_ = false;
    for (const fs::path& file : files) rewrite(file);
    return errors_.empty() && !needs_direct_only_ && steps.finish();
  }

  void rewrite(const fs::path& file) {
    std::stringstream ptx;
    ptx << std::ifstream(file).rdbuf();
    const smlease::ElasticPtx elastic = smlease::make_elastic(ptx.view());
    errors_.insert(elastic.errors.begin(), elastic.errors.end());
    notes_.insert(elastic.notes.begin(), elastic.notes.end());
    needs_direct_only_ |= elastic.needs_direct_only;
    if (!(std::ofstream(file) << elastic.text << std::flush)) errors_.insert("cannot write " + file.string());
  }

  void print(const char* kind, const std::set<std::string>& messages) const {
    for (const std::string& message : messages) std::cerr << object_ << ": " << kind << ": " << message << '\n';
  }

  std::vector<std::string> command_;
  std::string object_;
  fs::path folder_;
  // Several architectures have a file each, and mostly the same messages.
  std::set<std::string> errors_;
  std::set<std::string> notes_;
  bool needs_direct_only_ = false;
};

}  // namespace

int main(int argc, char** argv) try {
  const bool explains = argc > 1 && std::string_view(argv[1]) == "--explain";
  return Compilation({argv + (explains ? 2 : 1), argv + argc}).run(explains) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "smlease-guard: " << error.what() << '\n';
  return 2;
}
