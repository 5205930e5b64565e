#pragma once

#include <smlease/contexts/lease.hpp>
#include <smlease/contexts/worker.hpp>
#include <smlease/interfaces/order/node.hpp>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <iosfwd>
#include <string>
#include <vector>

namespace smlease::detail {

/// What happened in a runtime, as data. The names belong to the recorder.
struct Trace {
  struct Task {
    NodeRef node;
    std::uint64_t number = 0;
    const std::string* codelet = nullptr;
    const std::string* context = nullptr;
  };
  struct Edge {
    NodeRef from;
    std::uint64_t to = 0;
  };
  struct Run {
    NodeRef node;
    Worker worker;  ///< With the SMs that the task had.
    Clock::time_point begin;
    Clock::time_point end;
    bool failed = false;
  };
  struct Transfer {
    MemoryId from{};
    MemoryId to{};
    std::size_t bytes = 0;
    Clock::time_point begin;
    Clock::time_point end;
  };
  struct CoreLease {
    Clock::time_point time;
    const std::string* context = nullptr;
    CpuSet cpus;
  };

  Clock::time_point start;
  bool truncated = false;
  std::deque<Task> tasks;
  std::deque<Edge> edges;
  std::deque<Run> runs;
  std::deque<Transfer> transfers;
  std::deque<CoreLease> core_leases;
  std::vector<LeaseEvent> sm_leases;
};

/// In the JSON format that Perfetto and Chrome read.
void write_timeline(const Trace& trace, const Machine& machine, std::ostream& out);

/// In Graphviz's DOT language.
void write_graph(const Trace& trace, std::ostream& out);

}  // namespace smlease::detail
