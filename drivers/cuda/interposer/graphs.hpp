#pragma once

#include <smlease/drivers/cuda/interposer/cuda_context.hpp>

#include <compare>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

namespace smlease::interposer {

/// A copy of each graph that the program has instantiated, from which *variants* are made that keep to a lease. The
/// program's own graphs are never changed. Thread-safe.
class Graphs {
 public:
  struct Edit {
    detail::GreenContext partition = nullptr;
    CUdeviceptr gate = 0;  ///< Zero for none.
    friend auto operator<=>(const Edit&, const Edit&) = default;
  };

  [[nodiscard]] static Graphs& get();

  /// After `executable` has been made from `graph`, or updated to it.
  void remember(CUgraphExec executable, CUgraph graph);
  void forget(CUgraphExec executable);

  /// After a node of `executable` has been changed. `change` does the same to the copy's node. Without it, or if it
  /// fails, the graph has no variants any more.
  void repeat(CUgraphExec executable, CUgraphNode node, const std::function<CUresult(CUgraphNode)>& change);

  /// Before a context or a green context is destroyed.
  void drop_variants(CUcontext ending);

  struct Launch {
    CUresult result = CUDA_SUCCESS;
    bool is_edited = true;  ///< Not if the driver cannot copy or change the graph, as one that allocates memory.
  };

  /// Calls `launch_on_stream` with the variant that has the edit, or else with `executable` itself.
  [[nodiscard]] Launch launch(CUgraphExec executable, Edit edit, CudaContext& context, CUstream stream,
                              const std::function<CUresult(CUgraphExec)>& launch_on_stream);

 private:
  struct Destroyer {
    void operator()(CUgraph graph) const noexcept { SMLEASE_CU_ENTRY(cuGraphDestroy)(graph); }
    void operator()(CUgraphExec executable) const noexcept { SMLEASE_CU_ENTRY(cuGraphExecDestroy)(executable); }
  };
  using OwnedGraph = std::unique_ptr<CUgraph_st, Destroyer>;

  struct Variant {
    std::unique_ptr<CUgraphExec_st, Destroyer> own;  // Null if the program's will do.
    bool failed = false;
  };

  struct Copy {
    std::mutex mutex;
    OwnedGraph graph;
    std::map<Edit, Variant> variants;
    GpuEvent last_launch;         // CUDA keeps the launches of one executable in order, but not those of its variants.
    CUcontext context = nullptr;  // The event's.
  };

  [[nodiscard]] static OwnedGraph clone(CUgraph graph);
  [[nodiscard]] static Variant make_variant(CUgraphExec executable, CUgraph original, Edit edit, CudaContext& context);
  [[nodiscard]] std::shared_ptr<Copy> find(CUgraphExec executable);

  std::mutex mutex_;
  std::map<CUgraphExec, std::shared_ptr<Copy>> copies_;
};

}  // namespace smlease::interposer
