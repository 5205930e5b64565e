// For builds without CUDA, which have no GPU worker to call these.
#include <smlease/common/error.hpp>
#include <smlease/kernels/cuda/launches.hpp>
#include <smlease/kernels/cuda/libraries.hpp>

namespace smlease::kernels {
namespace {

[[noreturn]] void absent() { throw UsageError("smlease was built without CUDA"); }

}  // namespace

const Launches& launches(bool /*native*/) { absent(); }

void blas_accumulate(cublasHandle_t /*handle*/, Precision /*precision*/, GemmShape /*shape*/, float /*step*/,
                     const void* /*a*/, const void* /*b*/, void* /*c*/) {
  absent();
}

void blas_layer(cublasHandle_t /*handle*/, Precision /*precision*/, std::size_t /*width*/, std::size_t /*columns*/,
                float /*scale*/, const void* /*w*/, const void* /*x*/, void* /*y*/) {
  absent();
}

}  // namespace smlease::kernels
