#include "support/cuda.hpp"
#include "support/device_cases.hpp"

#include <cuda/experimental/stf.cuh>

namespace bench {
namespace {

namespace stf = cuda::experimental::stf;

__global__ void increment_kernel(unsigned* x) { ++*x; }

/// The variant `one_stream` has all tasks on one stream; `pool` lets CUDASTF choose among its own.
class CudaStf final : public Counters {
 public:
  explicit CudaStf(const Request& request) : one_stream_(request.variant == "one_stream") {
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    for (unsigned& value : values_) data_.push_back(context_.logical_data(&value, 1));
  }
  ~CudaStf() override { cudaStreamDestroy(stream_); }

  void increment(std::size_t counter) override {
    auto task = context_.task(data_[counter].rw());
    if (one_stream_) task.set_stream(stream_);
    task->*[](cudaStream_t stream, stf::slice<unsigned> x) { increment_kernel<<<1, 1, 0, stream>>>(x.data_handle()); };
  }
  void wait() override { check(cudaStreamSynchronize(one_stream_ ? stream_ : context_.fence())); }
  std::vector<unsigned> read() override {
    context_.finalize();
    return values_;
  }

 private:
  bool one_stream_;
  cudaStream_t stream_ = nullptr;
  std::vector<unsigned> values_ = std::vector<unsigned>(kCount);
  stf::stream_ctx context_;
  std::vector<stf::logical_data<stf::slice<unsigned>>> data_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::serve(argc, argv, bench::device_cases<bench::CudaStf>("cuda")); }
