#include <smlease/contexts/trace/trace.hpp>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <ostream>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace smlease::detail {
namespace {

constexpr int kFormat = 1;

struct NodeHash {
  std::size_t operator()(const NodeRef& ref) const {
    return std::hash<Node*>{}(ref.node) + ref.generation.value() * 1'000'003;
  }
};

std::unordered_map<NodeRef, const Trace::Task*, NodeHash> by_node(const Trace& trace) {
  std::unordered_map<NodeRef, const Trace::Task*, NodeHash> tasks(trace.tasks.size());
  for (const Trace::Task& task : trace.tasks) tasks.emplace(task.node, &task);
  return tasks;
}

std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// Without the quotes. Graphviz also reads HTML entities in plain labels.
std::string dot_text(const std::string& text) {
  std::string escaped;
  for (const char c : nlohmann::json::parse(json_string(text)).get<std::string>()) {  // Valid UTF-8 now.
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    if (c == '&') escaped += "amp;";
  }
  return escaped;
}

std::string name_of(DeviceKind kind, std::size_t index) {
  const char* const noun = kind == DeviceKind::cpu ? "core" : kind == DeviceKind::cuda ? "GPU" : "OpenCL device";
  return fmt::format("{} {}", noun, index);
}

std::string name_of(MemoryId memory, const Machine& machine) {
  if (memory == MemoryId::host) return "host";
  const std::size_t device = static_cast<std::size_t>(memory) - 1;
  const std::size_t gpus = machine.gpus.size();
  return device < gpus ? name_of(DeviceKind::cuda, device) : name_of(DeviceKind::opencl, device - gpus);
}

/// Writes events. The viewer shows a context as a process, and each of its workers as one or more threads.
class Timeline {
 public:
  Timeline(std::ostream& out, Clock::time_point start) : out_(out), start_(start) {}

  [[nodiscard]] int process(const std::string& name) {
    const auto [entry, is_new] = contexts_.try_emplace(name, 0);
    if (is_new) entry->second = add_process(name);
    return entry->second;
  }

  [[nodiscard]] int add_process(const std::string& name) {
    event(fmt::format(R"("ph":"M","name":"process_name","pid":{},"args":{{"name":{}}})", ++ids_, json_string(name)));
    return ids_;
  }

  /// Spans must come in the order of their beginnings. Those that overlap get a track each.
  void span(int process, const std::string& track, const std::string& name, Clock::time_point begin,
            Clock::time_point end, std::string_view arguments) {
    std::vector<Track>& tracks = tracks_[{process, track}];
    auto free = std::ranges::find_if(tracks, [&](const Track& other) { return other.busy_until <= begin; });
    if (free == tracks.end()) {
      free = tracks.insert(free, {++ids_, {}});
      event(fmt::format(R"("ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":"{}"}})", process, ids_,
                        track));
    }
    free->busy_until = end;
    event(fmt::format(R"("ph":"X","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{{}}})", quoted(name),
                      process, free->id, microseconds(begin - start_), microseconds(end - begin), arguments));
  }

  /// A counter for the sizes, and a mark that says which.
  void lease(int process, Clock::time_point time, const std::string& name, std::string_view sizes,
             std::string_view members) {
    const auto common = fmt::format(R"("name":"{}","pid":{},"ts":{:.3f})", name, process, microseconds(time - start_));
    event(fmt::format(R"("ph":"C",{},"args":{{{}}})", common, sizes));
    event(fmt::format(R"("ph":"i","s":"p",{},"args":{{{}}})", common, members));
  }

 private:
  struct Track {
    int id;
    Clock::time_point busy_until;
  };

  static double microseconds(std::chrono::duration<double, std::micro> time) { return time.count(); }

  const std::string& quoted(const std::string& name) {
    std::string& text = quoted_[name];
    return text.empty() ? text = json_string(name) : text;
  }

  void event(const std::string& fields) { out_ << std::exchange(separator_, ",\n") << '{' << fields << '}'; }

  std::ostream& out_;
  Clock::time_point start_;
  const char* separator_ = "\n";
  int ids_ = 0;
  std::map<std::string, int> contexts_;
  std::map<std::pair<int, std::string>, std::vector<Track>> tracks_;
  std::unordered_map<std::string, std::string> quoted_;
};

}  // namespace

void write_timeline(const Trace& trace, const Machine& machine, std::ostream& out) {
  out << fmt::format(R"({{"otherData":{{"format":{},"truncated":{}}},"traceEvents":[)", kFormat, trace.truncated);
  Timeline timeline(out, trace.start);
  const auto tasks = by_node(trace);
  for (const Trace::Run& run : trace.runs) {
    const auto found = tasks.find(run.node);
    if (found == tasks.end()) continue;
    const Trace::Task& task = *found->second;
    timeline.span(timeline.process(*task.context), name_of(run.worker.kind, run.worker.index), *task.codelet, run.begin,
                  run.end, fmt::format(R"("task":{},"sms":{},"failed":{})", task.number, run.worker.sms, run.failed));
  }
  const int copies = trace.transfers.empty() ? 0 : timeline.add_process("copies");
  for (const Trace::Transfer& copy : trace.transfers) {
    timeline.span(copies, name_of(copy.from, machine) + " to " + name_of(copy.to, machine), "copy", copy.begin,
                  copy.end, fmt::format(R"("bytes":{})", copy.bytes));
  }
  for (const Trace::CoreLease& lease : trace.core_leases) {
    timeline.lease(timeline.process(*lease.context), lease.time, "cores", fmt::format(R"("own":{})", lease.cpus.size()),
                   fmt::format(R"("own":"{}")", lease.cpus.to_string()));
  }
  for (const LeaseEvent& lease : trace.sm_leases) {
    timeline.lease(timeline.process(lease.context), lease.time, fmt::format("SMs of GPU {}", lease.gpu),
                   fmt::format(R"("own":{},"loan":{})", lease.sms.size(), lease.loan.size()),
                   fmt::format(R"("own":"{}","loan":"{}")", lease.sms.to_string(), lease.loan.to_string()));
  }
  out << "\n]}\n";
}

void write_graph(const Trace& trace, std::ostream& out) {
  out << fmt::format("// smlease task graph, format {}{}\n", kFormat, trace.truncated ? ", truncated" : "");
  out << "digraph tasks {\n  node [shape=box];\n";
  std::unordered_map<const std::string*, std::string> texts;
  const auto text_of = [&](const std::string* name) -> const std::string& {
    std::string& text = texts[name];
    return text.empty() ? text = dot_text(*name) : text;
  };
  for (const Trace::Task& task : trace.tasks) {
    out << fmt::format("  t{} [label=\"{}\\n{}\"];\n", task.number, text_of(task.codelet), text_of(task.context));
  }
  const auto tasks = by_node(trace);
  std::unordered_map<NodeRef, std::size_t, NodeHash> others;  // Such as the host's turns at handles.
  for (const Trace::Edge& edge : trace.edges) {
    if (const auto from = tasks.find(edge.from); from != tasks.end()) {
      out << fmt::format("  t{} -> t{};\n", from->second->number, edge.to);
      continue;
    }
    const auto [other, is_new] = others.try_emplace(edge.from, others.size());
    if (is_new) out << fmt::format("  h{} [label=\"host\", shape=ellipse];\n", other->second);
    out << fmt::format("  h{} -> t{};\n", other->second, edge.to);
  }
  out << "}\n";
}

}  // namespace smlease::detail
