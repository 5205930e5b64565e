#include <smlease/drivers/cuda/interposer/graph_edits.hpp>

#include <smlease/drivers/cuda/interposer/captures.hpp>
#include <smlease/drivers/cuda/interposer/slicing/slice_plan.hpp>
#include <smlease/partition/cuda/gpu.hpp>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <span>
#include <unordered_map>
#include <vector>

namespace smlease::interposer {
namespace {

// A wait costs 10 microseconds in a graph, five times as much as in a stream.
constexpr double kGraphGateSpacing = 250e-6;
constexpr double kUnmeasuredKernel = 25e-6;

struct Edges {
  std::vector<CUgraphNode> nodes;
  std::vector<CUgraphEdgeData> data;
};

template <class List>
Edges edges_of(CUgraphNode node, List list) {
  std::size_t count = 0;
  check_cuda(list(node, nullptr, nullptr, &count), "listing a graph's edges");
  Edges edges{std::vector<CUgraphNode>(count), std::vector<CUgraphEdgeData>(count)};
  if (count > 0) check_cuda(list(node, edges.nodes.data(), edges.data.data(), &count), "listing a graph's edges");
  return edges;
}

Edges dependencies_of(CUgraphNode node) { return edges_of(node, SMLEASE_CU_ENTRY(cuGraphNodeGetDependencies_v2)); }
Edges dependents_of(CUgraphNode node) { return edges_of(node, SMLEASE_CU_ENTRY(cuGraphNodeGetDependentNodes_v2)); }

std::vector<CUgraphNode> nodes_of(CUgraph graph) {
  std::size_t count = 0;
  SMLEASE_CU(cuGraphGetNodes, graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) SMLEASE_CU(cuGraphGetNodes, graph, nodes.data(), &count);
  return nodes;
}

// Each node comes after those that it depends on.
std::vector<CUgraphNode> in_order(CUgraph graph) {
  std::vector<CUgraphNode> order;
  std::unordered_map<CUgraphNode, std::size_t> unmet;
  for (CUgraphNode node : nodes_of(graph)) {
    unmet[node] = dependencies_of(node).nodes.size();
    if (unmet[node] == 0) order.push_back(node);
  }
  for (std::size_t i = 0; i < order.size(); ++i) {
    for (CUgraphNode next : dependents_of(order[i]).nodes) {
      if (--unmet[next] == 0) order.push_back(next);
    }
  }
  return order;
}

CUgraphNodeType type_of(CUgraphNode node) {
  CUgraphNodeType type{};
  SMLEASE_CU(cuGraphNodeGetType, node, &type);
  return type;
}

CUgraph child_of(CUgraphNode node) {
  CUgraph child = nullptr;
  SMLEASE_CU(cuGraphChildGraphNodeGetGraph, node, &child);
  return child;
}

CUDA_KERNEL_NODE_PARAMS kernel_of(CUgraphNode node) {
  CUDA_KERNEL_NODE_PARAMS kernel{};
  SMLEASE_CU(cuGraphKernelNodeGetParams, node, &kernel);
  return kernel;
}

CUcontext as_context(detail::GreenContext partition) {
  CUcontext context = nullptr;
  partition != nullptr ? SMLEASE_CU(cuCtxFromGreenCtx, &context, partition) : SMLEASE_CU(cuCtxGetCurrent, &context);
  return context;
}

// Those that change how the kernel runs, and are set.
std::vector<CUlaunchAttribute> attributes_of(CUgraphNode node) {
  std::vector<CUlaunchAttribute> attributes;
  for (const auto id :
       {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, CU_LAUNCH_ATTRIBUTE_PRIORITY}) {
    CUlaunchAttribute attribute{};
    attribute.id = id;
    SMLEASE_CU(cuGraphKernelNodeGetAttribute, node, id, &attribute.value);
    if (std::ranges::any_of(attribute.value.pad, [](char byte) { return byte != 0; })) attributes.push_back(attribute);
  }
  return attributes;
}

void replace(CUgraph graph, CUgraphNode node, CUgraphNode replacement) {
  const Edges before = dependencies_of(node);
  const Edges after = dependents_of(node);
  SMLEASE_CU(cuGraphDestroyNode, node);
  for (std::size_t i = 0; i < before.nodes.size(); ++i) {
    SMLEASE_CU(cuGraphAddDependencies_v2, graph, &before.nodes[i], &replacement, &before.data[i], 1);
  }
  for (std::size_t i = 0; i < after.nodes.size(); ++i) {
    SMLEASE_CU(cuGraphAddDependencies_v2, graph, &replacement, &after.nodes[i], &after.data[i], 1);
  }
}

// A node's context can be set only if it has a `CUkernel`, which one from a module, such as Triton's, has not. So its
// launch is captured anew on a stream of the partition, and that node takes its place.
void recapture(CUgraph graph, CUgraphNode node, CUstream stream) {
  const CUDA_KERNEL_NODE_PARAMS kernel = kernel_of(node);
  std::vector<CUlaunchAttribute> attributes = attributes_of(node);
  const CUlaunchConfig config{kernel.gridDimX,       kernel.gridDimY,
                              kernel.gridDimZ,       kernel.blockDimX,
                              kernel.blockDimY,      kernel.blockDimZ,
                              kernel.sharedMemBytes, stream,
                              attributes.data(),     static_cast<unsigned>(attributes.size())};
  Captures::get().add(stream);
  const std::shared_ptr<void> ended(nullptr, [&](void* /*none*/) { Captures::get().remove(stream); });
  SMLEASE_CU(cuStreamBeginCaptureToGraph, stream, graph, nullptr, nullptr, 0, CU_STREAM_CAPTURE_MODE_RELAXED);
  const CUresult launched = SMLEASE_CU_ENTRY(cuLaunchKernelEx)(&config, kernel.func, kernel.kernelParams, kernel.extra);
  CUstreamCaptureStatus status{};
  const CUgraphNode* captured = nullptr;
  std::size_t count = 0;
  SMLEASE_CU_ENTRY(cuStreamGetCaptureInfo_v3)(stream, &status, nullptr, nullptr, &captured, nullptr, &count);
  CUgraphNode replacement = count == 1 ? *captured : nullptr;
  CUgraph same = nullptr;
  SMLEASE_CU(cuStreamEndCapture, stream, &same);
  check_cuda(launched, "capturing a kernel on a green context");
  replace(graph, node, replacement);
}

// Fills and copies may run as kernels. The driver does not say which context such a node has, so it is made anew.
void move_fill(CUgraph graph, CUgraphNode node, CUcontext context) {
  CUDA_MEMSET_NODE_PARAMS fill{};
  CUgraphNode replacement = nullptr;
  SMLEASE_CU(cuGraphMemsetNodeGetParams, node, &fill);
  SMLEASE_CU(cuGraphAddMemsetNode, &replacement, graph, nullptr, 0, &fill, context);
  replace(graph, node, replacement);
}

void move_copy(CUgraph graph, CUgraphNode node, CUcontext context) {
  CUDA_MEMCPY3D copy{};
  CUgraphNode replacement = nullptr;
  SMLEASE_CU(cuGraphMemcpyNodeGetParams, node, &copy);
  SMLEASE_CU(cuGraphAddMemcpyNode, &replacement, graph, nullptr, 0, &copy, context);
  replace(graph, node, replacement);
}

double seconds_of(CUgraphNode node, KernelTimes& times) {
  const CUgraphNodeType type = type_of(node);
  if (type != CU_GRAPH_NODE_TYPE_KERNEL) return type == CU_GRAPH_NODE_TYPE_GRAPH ? kGraphGateSpacing : 0;
  const CUDA_KERNEL_NODE_PARAMS kernel = kernel_of(node);
  for (const void* function : std::initializer_list<const void*>{kernel.kern, kernel.func}) {
    const WorkKey key = kernel_key(function, kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ, kernel.sharedMemBytes);
    if (const auto seconds = times.look_up(key)) return *seconds;
  }
  return kUnmeasuredKernel;
}

void put_gate_before(CUgraph graph, CUgraphNode node, const Edges& before, CUdeviceptr gate, CUcontext context) {
  CUstreamBatchMemOpParams wait{};
  wait.waitValue.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32;
  wait.waitValue.address = gate;
  wait.waitValue.flags = CU_STREAM_WAIT_VALUE_EQ;
  const CUDA_BATCH_MEM_OP_NODE_PARAMS parameters{context, 1, &wait, 0};
  CUgraphNode added = nullptr;
  SMLEASE_CU(cuGraphAddBatchMemOpNode, &added, graph, before.nodes.data(), before.nodes.size(), &parameters);
  SMLEASE_CU(cuGraphRemoveDependencies_v2, graph, before.nodes.data(), std::vector(before.nodes.size(), node).data(),
             before.data.data(), before.nodes.size());
  SMLEASE_CU(cuGraphAddDependencies_v2, graph, &added, &node, nullptr, 1);
}

// The positions, but for the first, of the nodes that follow all before them in `order` and precede all after them.
// Branches between those stay together, as their kernels may be waiting for each other.
std::vector<std::size_t> places_to_cut(const std::vector<CUgraphNode>& order) {
  std::unordered_map<CUgraphNode, std::size_t> position;
  for (CUgraphNode node : order) position.emplace(node, position.size());
  std::vector<std::size_t> joins;
  std::size_t joined_at = 0;  // Where every node so far has a dependent.
  for (std::size_t i = 0; i < order.size(); ++i) {
    std::size_t last_dependency = 0;
    for (CUgraphNode earlier : dependencies_of(order[i]).nodes)
      last_dependency = std::max(last_dependency, position[earlier]);
    while (!joins.empty() && joins.back() > last_dependency) joins.pop_back();
    if (i > 0 && joined_at <= i) joins.push_back(i);
    std::size_t first_dependent = order.size();
    for (CUgraphNode later : dependents_of(order[i]).nodes)
      first_dependent = std::min(first_dependent, position[later]);
    joined_at = std::max(joined_at, first_dependent);
  }
  return joins;
}

}  // namespace

OwnedGraph clone(CUgraph graph) {
  CUgraph copy = nullptr;
  SMLEASE_CU(cuGraphClone, &copy, graph);
  return OwnedGraph(copy);
}

bool move_nodes(CUgraph graph, detail::GreenContext partition) {
  CUcontext context = as_context(partition);
  GpuStream stream;
  bool moved = false;
  for (CUgraphNode node : nodes_of(graph)) {
    const CUgraphNodeType type = type_of(node);
    if (type == CU_GRAPH_NODE_TYPE_GRAPH) moved |= move_nodes(child_of(node), partition);
    if (partition != nullptr && (type == CU_GRAPH_NODE_TYPE_MEMSET || type == CU_GRAPH_NODE_TYPE_MEMCPY)) {
      type == CU_GRAPH_NODE_TYPE_MEMSET ? move_fill(graph, node, context) : move_copy(graph, node, context);
      moved = true;
    }
    if (type != CU_GRAPH_NODE_TYPE_KERNEL) continue;
    CUDA_KERNEL_NODE_PARAMS kernel = kernel_of(node);
    if (kernel.ctx == context) continue;
    moved = true;
    if (kernel.kern != nullptr) {
      kernel.func = nullptr;
      kernel.ctx = context;
      SMLEASE_CU(cuGraphKernelNodeSetParams, node, &kernel);
    } else {
      if (!stream) stream.reset(create_stream(partition, 0));
      recapture(graph, node, stream.get());
    }
  }
  return moved;
}

GraphGates insert_gates(CUgraph graph, CUdeviceptr gate, detail::GreenContext partition, KernelTimes& times) {
  CUcontext context = as_context(partition);
  std::unordered_map<CUgraphNode, double> since_gate;  // At the node's end, along its longest path.
  GraphGates gates;
  for (CUgraphNode node : in_order(graph)) {
    const CUgraphNodeType type = type_of(node);
    if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
      const GraphGates inner = insert_gates(child_of(node), gate, partition, times);
      gates = {gates.any || inner.any, gates.long_kernel_seconds + inner.long_kernel_seconds};
    }
    const Edges before = dependencies_of(node);
    double elapsed = 0;
    for (CUgraphNode earlier : before.nodes) elapsed = std::max(elapsed, since_gate[earlier]);
    const double length = seconds_of(node, times);
    if (length > 0 && elapsed > 0 && elapsed + length > kGraphGateSpacing) {
      put_gate_before(graph, node, before, gate, context);
      gates.any = true;
      elapsed = 0;
    }
    since_gate[node] = elapsed + length;
    if (length >= kLongKernelSeconds) gates.long_kernel_seconds += length;
  }
  return gates;
}

// Halving copies each node only a few times.
std::vector<OwnedGraph> cut_into_pieces(OwnedGraph graph, KernelTimes& times) {
  const std::vector<CUgraphNode> order = in_order(graph.get());
  std::vector<double> ends;
  ends.reserve(order.size());
  for (CUgraphNode node : order) ends.push_back((ends.empty() ? 0 : ends.back()) + seconds_of(node, times));
  std::vector<OwnedGraph> pieces;
  const std::vector<std::size_t> places = places_to_cut(order);
  if (places.empty() || ends.back() <= kGraphGateSpacing) return pieces.push_back(std::move(graph)), std::move(pieces);

  const std::size_t half =
      std::ranges::min(places, {}, [&](std::size_t i) { return std::abs(ends[i - 1] - ends.back() / 2); });
  OwnedGraph rest = clone(graph.get());
  for (CUgraphNode node : std::span(order).first(half)) {
    SMLEASE_CU(cuGraphNodeFindInClone, &node, node, rest.get());
    SMLEASE_CU(cuGraphDestroyNode, node);
  }
  for (CUgraphNode node : std::span(order).subspan(half)) SMLEASE_CU(cuGraphDestroyNode, node);
  pieces = cut_into_pieces(std::move(graph), times);
  std::ranges::move(cut_into_pieces(std::move(rest), times), std::back_inserter(pieces));
  return pieces;
}

}  // namespace smlease::interposer
