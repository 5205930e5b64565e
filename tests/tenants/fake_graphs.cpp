// The fake driver's graphs. As in the real one, a kernel node runs on the SMs of its own context, and that can be
// changed only for a kernel that has a `CUkernel`. Here those are the ones with an odd argument.
#include "fake_gpu.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <map>

using namespace smlease::testing;

struct CUgraphNode_st {
  CUgraph graph = nullptr;
  CUfunction function = nullptr;  // Null for a wait.
  std::uint64_t argument = 0;     // Or the address that it waits on.
  CUcontext context = nullptr;
  std::vector<CUgraphNode> dependencies{};
  CUgraphNode original = nullptr;
  std::array<void*, 1> arguments{};
};

struct CUgraph_st {
  std::list<CUgraphNode_st> nodes;
};
struct CUgraphExec_st : CUgraph_st {};

namespace {

void copy_graph(const CUgraph_st& from, CUgraph_st& to) {
  std::map<const CUgraphNode_st*, CUgraphNode> copies;
  for (const CUgraphNode_st& node : from.nodes) {
    CUgraphNode copy = copies[&node] = &to.nodes.emplace_back(node);
    copy->graph = &to;
    copy->original = const_cast<CUgraphNode>(&node);
  }
  for (CUgraphNode_st& node : to.nodes) {
    for (CUgraphNode& dependency : node.dependencies) dependency = copies.at(dependency);
  }
}

CUresult list(const std::vector<CUgraphNode>& nodes, CUgraphNode* out, std::size_t* count) {
  if (out != nullptr) std::ranges::copy(nodes, out);
  *count = nodes.size();
  return CUDA_SUCCESS;
}

std::vector<CUgraphNode> nodes_where(CUgraph graph, const std::function<bool(const CUgraphNode_st&)>& matches) {
  std::vector<CUgraphNode> nodes;
  for (CUgraphNode_st& node : graph->nodes) {
    if (matches(node)) nodes.push_back(&node);
  }
  return nodes;
}

}  // namespace

void smlease::testing::capture_kernel(CUstream_st& stream, CUfunction function, std::uint64_t argument) {
  CUcontext context = stream.green != nullptr ? stream.green : FakeGpu::get().primary();
  CUgraphNode node = &stream.capture->nodes.emplace_back(CUgraphNode_st{stream.capture, function, argument, context});
  if (CUgraphNode before = std::exchange(stream.last_captured, node)) node->dependencies = {before};
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

// Capture

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode*, const CUgraphEdgeData*,
                                     std::size_t, CUstreamCaptureMode) {
  const auto lock = FakeGpu::get().lock();
  stream->capture = graph;
  stream->last_captured = nullptr;
  return CUDA_SUCCESS;
}
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return cuStreamBeginCaptureToGraph(stream, new CUgraph_st, nullptr, nullptr, 0, mode);
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  const auto lock = FakeGpu::get().lock();
  return *graph = std::exchange(stream->capture, nullptr), CUDA_SUCCESS;
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  const auto lock = FakeGpu::get().lock();
  *status = FakeGpu::get().stream(stream).capture != nullptr ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                             : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}
CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*,
                                   const CUgraphNode** last, const CUgraphEdgeData**, std::size_t* count) {
  return *last = &stream->last_captured, *count = 1, CUDA_SUCCESS;
}

// Nodes and edges

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, std::size_t* count) {
  return list(nodes_where(graph, [](const CUgraphNode_st&) { return true; }), nodes, count);
}
CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return *type = node->function != nullptr ? CU_GRAPH_NODE_TYPE_KERNEL : CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, CUDA_SUCCESS;
}
CUresult cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData*, std::size_t* count) {
  return list(node->dependencies, nodes, count);
}
CUresult cuGraphNodeGetDependentNodes_v2(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData*, std::size_t* count) {
  const auto depends = [&](const CUgraphNode_st& other) { return std::ranges::count(other.dependencies, node) > 0; };
  return list(nodes_where(node->graph, depends), nodes, count);
}
CUresult cuGraphAddDependencies_v2(CUgraph, const CUgraphNode* from, const CUgraphNode* to, const CUgraphEdgeData*,
                                   std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) to[i]->dependencies.push_back(from[i]);
  return CUDA_SUCCESS;
}
CUresult cuGraphRemoveDependencies_v2(CUgraph, const CUgraphNode* from, const CUgraphNode* to, const CUgraphEdgeData*,
                                      std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) std::erase(to[i]->dependencies, from[i]);
  return CUDA_SUCCESS;
}
CUresult cuGraphDestroyNode(CUgraphNode node) {
  for (CUgraphNode_st& other : node->graph->nodes) std::erase(other.dependencies, node);
  return std::erase_if(node->graph->nodes, [&](const CUgraphNode_st& other) { return &other == node; }), CUDA_SUCCESS;
}
CUresult cuGraphAddBatchMemOpNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count,
                                  const CUDA_BATCH_MEM_OP_NODE_PARAMS* wait) {
  *node = &graph->nodes.emplace_back(
      CUgraphNode_st{graph, nullptr, wait->paramArray->waitValue.address, wait->ctx, {after, after + count}});
  return CUDA_SUCCESS;
}
CUresult cuGraphKernelNodeGetAttribute(CUgraphNode, CUkernelNodeAttrID, CUkernelNodeAttrValue*) { return CUDA_SUCCESS; }
CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* kernel) {
  node->arguments = {&node->argument};
  *kernel = {};
  kernel->func = node->function;
  kernel->kern = node->argument % 2 == 1 ? reinterpret_cast<CUkernel>(node->function) : nullptr;
  kernel->kernelParams = node->arguments.data();
  kernel->ctx = node->context;
  return CUDA_SUCCESS;
}
CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* kernel) {
  if (kernel->func == nullptr) node->context = kernel->ctx;
  return node->argument = *static_cast<std::uint64_t*>(kernel->kernelParams[0]), CUDA_SUCCESS;
}
CUresult cuGraphNodeFindInClone(CUgraphNode* copy, CUgraphNode original, CUgraph clone) {
  return *copy = nodes_where(clone, [&](const CUgraphNode_st& node) { return node.original == original; }).at(0),
         CUDA_SUCCESS;
}

// Whole graphs

CUresult cuGraphClone(CUgraph* clone, CUgraph graph) {
  return copy_graph(*graph, *(*clone = new CUgraph_st)), CUDA_SUCCESS;
}
CUresult cuGraphDestroy(CUgraph graph) { return delete graph, CUDA_SUCCESS; }
CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return copy_graph(*graph, *(*executable = new CUgraphExec_st)), CUDA_SUCCESS;
}
CUresult cuGraphExecDestroy(CUgraphExec executable) { return delete executable, CUDA_SUCCESS; }
CUresult cuGraphExecGetFlags(CUgraphExec, cuuint64_t* flags) { return *flags = 0, CUDA_SUCCESS; }
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* kernel) {
  return cuGraphNodeFindInClone(&node, node, executable), cuGraphKernelNodeSetParams(node, kernel);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  FakeGpu& gpu = FakeGpu::get();
  const auto lock = gpu.lock();
  CUstream_st& stream = gpu.stream(handle);
  const auto start = gpu.queue(stream, [] { return true; });
  std::map<const CUgraphNode_st*, std::shared_ptr<FakeStep>> steps;
  FakeSteps all;
  for (const CUgraphNode_st& node : executable->nodes) {
    const auto run = [function = node.function, argument = node.argument, sms = node.context->sms] {
      if (function != nullptr) return reinterpret_cast<FakeKernel*>(function)(argument, sms);
      return *reinterpret_cast<std::atomic<cuuint32_t>*>(argument) == 0;
    };
    CUstream_st unordered;
    all.push_back(steps[&node] = gpu.queue(unordered, run, {start}));
  }
  for (const auto& [node, step] : steps) {
    for (CUgraphNode dependency : node->dependencies) step->after.push_back(steps.at(dependency));
  }
  gpu.queue(stream, [] { return true; }, all);
  return CUDA_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
