#include <smlease/drivers/cuda/interposer/graphs.hpp>

#include <smlease/common/error.hpp>
#include <smlease/drivers/cuda/interposer/failure.hpp>
#include <smlease/drivers/cuda/interposer/graph_edits.hpp>

namespace smlease::interposer {

Graphs& Graphs::get() {
  static auto& graphs = *new Graphs;
  return graphs;
}

void Graphs::remember(CUgraphExec executable, CUgraph graph) {
  std::unique_lock table(mutex_);
  std::shared_ptr<Copy>& known = copies_[executable];
  const std::shared_ptr<Copy> copy = known ? known : (known = std::make_shared<Copy>());
  table.unlock();
  const std::scoped_lock lock(copy->mutex);
  copy->variants.clear();
  copy->pieces.reset();
  CUgraph cloned = nullptr;
  copy->graph.reset(SMLEASE_CU_ENTRY(cuGraphClone)(&cloned, graph) == CUDA_SUCCESS ? cloned : nullptr);
}

void Graphs::forget(CUgraphExec executable) {
  const std::scoped_lock lock(mutex_);
  copies_.erase(executable);
}

std::shared_ptr<Graphs::Copy> Graphs::find(CUgraphExec executable) {
  const std::scoped_lock lock(mutex_);
  const auto found = copies_.find(executable);
  return found != copies_.end() ? found->second : nullptr;
}

void Graphs::repeat(CUgraphExec executable, CUgraphNode node, const std::function<CUresult(CUgraphNode)>& change) {
  const std::shared_ptr<Copy> copy = find(executable);
  if (!copy) return;
  const std::scoped_lock lock(copy->mutex);
  copy->variants.clear();
  copy->pieces.reset();
  CUgraphNode twin = nullptr;
  const bool found =
      copy->graph && SMLEASE_CU_ENTRY(cuGraphNodeFindInClone)(&twin, node, copy->graph.get()) == CUDA_SUCCESS;
  if (!found || !change || change(twin) != CUDA_SUCCESS) copy->graph.reset();
}

void Graphs::drop_variants(CUcontext ending) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [executable, copy] : copies_) {
    const std::scoped_lock using_it(copy->mutex);
    copy->variants.clear();
    if (copy->context == ending) copy->last_launch.reset();
  }
}

Graphs::Launch Graphs::launch(CUgraphExec executable, Edit edit, CudaContext& context, CUstream stream,
                              const std::function<CUresult(CUgraphExec)>& launch_on_stream) {
  const std::shared_ptr<Copy> copy = find(executable);
  if (!copy) return {launch_on_stream(executable), false};
  const std::scoped_lock lock(copy->mutex);
  const auto [found, is_new] = copy->variants.try_emplace(edit);
  Variant& variant = found->second;
  CUgraph original = (edit.piece ? copy->pieces->at(*edit.piece) : copy->graph).get();
  if (is_new) variant = make_variant(executable, original, edit, context);
  if (edit.piece && !variant.own) variant.own = instantiate(original, executable, context);

  if (copy->last_launch) {
    SMLEASE_CU(cuStreamWaitEvent, stream, copy->last_launch.get(), 0);
  } else {
    const ContextScope current(copy->context = context.handle());
    copy->last_launch = make_event();
  }
  const CUresult result = launch_on_stream(variant.own ? variant.own.get() : executable);
  if (result == CUDA_SUCCESS) SMLEASE_CU(cuEventRecord, copy->last_launch.get(), stream);
  return {result, !variant.failed, variant.long_kernel_seconds};
}

std::optional<CUresult> Graphs::launch_in_pieces(CUgraphExec executable, CudaContext& context,
                                                 const std::function<CUresult(std::size_t)>& launch_piece) {
  const std::shared_ptr<Copy> copy = find(executable);
  if (!copy) return std::nullopt;
  // CUDA lets only one thread use a graph at a time, and no other call reads its pieces.
  if (!copy->pieces) {
    try {
      const ContextScope current(context.handle());
      cuuint64_t flags = 0;
      SMLEASE_CU(cuGraphExecGetFlags, executable, &flags);
      const bool may_launch_itself = (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0;
      copy->pieces = copy->graph && !may_launch_itself ? cut_into_pieces(clone(copy->graph.get()), context.times)
                                                       : std::vector<OwnedGraph>();
    } catch (const Error&) {
      copy->pieces.emplace();
    }
  }
  const std::size_t count = copy->pieces->size();
  CUresult result = CUDA_SUCCESS;
  for (std::size_t piece = 0; count > 1 && piece < count && result == CUDA_SUCCESS; ++piece)
    result = launch_piece(piece);
  return count > 1 ? std::optional(result) : std::nullopt;
}

Graphs::OwnedExecutable Graphs::instantiate(CUgraph graph, CUgraphExec like, CudaContext& context) {
  const ContextScope current(context.handle());
  cuuint64_t flags = 0;
  SMLEASE_CU(cuGraphExecGetFlags, like, &flags);
  CUgraphExec made = nullptr;
  SMLEASE_CU(cuGraphInstantiateWithFlags, &made, graph, flags);
  return OwnedExecutable(made);
}

Graphs::Variant Graphs::make_variant(CUgraphExec executable, CUgraph original, Edit edit, CudaContext& context) try {
  const ContextScope current(context.handle());
  const OwnedGraph graph = original != nullptr ? clone(original) : nullptr;
  if (!graph) return {.own = {}, .failed = true};
  // The gates come first, as the kernels' times are known by the handles that the program has used.
  const GraphGates gates =
      edit.gate != 0 ? insert_gates(graph.get(), edit.gate, edit.partition, context.times) : GraphGates{};
  if (!move_nodes(graph.get(), edit.partition) && !gates.any)
    return {.own = {}, .long_kernel_seconds = gates.long_kernel_seconds};
  return {.own = instantiate(graph.get(), executable, context), .long_kernel_seconds = gates.long_kernel_seconds};
} catch (const Error& error) {
  say_once(std::string("a graph runs as it was captured, whatever the lease: ") + error.what());
  return {.own = {}, .failed = true};
}

}  // namespace smlease::interposer
