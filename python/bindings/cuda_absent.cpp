#include "cuda.hpp"

#include <smlease/common/error.hpp>

namespace smlease::python::cuda {
namespace {

[[noreturn]] void absent() { throw ResourceError("smlease was built without CUDA"); }

}  // namespace

void finish_default_stream(int /*gpu*/) { absent(); }
std::pair<std::uint64_t, int> partition_of(cudaStream_t /*stream*/) { absent(); }
std::shared_ptr<CUstream_st> stream_like(cudaStream_t /*stream*/) { absent(); }

}  // namespace smlease::python::cuda
