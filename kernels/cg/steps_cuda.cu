#include <smlease/kernels/cg/steps.hpp>

#include <cublas_v2.h>
#include <cusparse.h>

#include <memory>
#include <string>

namespace smlease::cg {
namespace {

constexpr unsigned kBlockSize = 256;

void require(bool succeeded, const char* cause) {
  if (!succeeded) throw DeviceError(std::string("conjugate gradient: ") + cause);
}
void check(cudaError_t status) { require(status == cudaSuccess, cudaGetErrorString(status)); }
void check(cublasStatus_t status) { require(status == CUBLAS_STATUS_SUCCESS, cublasGetStatusString(status)); }
void check(cusparseStatus_t status) { require(status == CUSPARSE_STATUS_SUCCESS, cusparseGetErrorString(status)); }

const CudaLibrary kCusparse{
    .create = []() -> void* {
      cusparseHandle_t handle = nullptr;
      check(cusparseCreate(&handle));
      return handle;
    },
    .set_stream = [](void* handle,
                     cudaStream_t stream) { check(cusparseSetStream(static_cast<cusparseHandle_t>(handle), stream)); },
    .destroy = [](void* handle) { cusparseDestroy(static_cast<cusparseHandle_t>(handle)); }};

__device__ std::size_t own_element() { return blockIdx.x * std::size_t{blockDim.x} + threadIdx.x; }

__global__ void start_kernel(In b, Out x, Out r, Out p) {
  const std::size_t i = own_element();
  if (i >= b.size()) return;
  x[i] = 0;
  r[i] = p[i] = b[i];
}

__global__ void advance_kernel(Terms rr, Terms pq, In p, In q, Out x, Out r) {
  const std::size_t i = own_element();
  if (i >= x.size()) return;
  const double alpha = quotient(rr, pq);
  x[i] += alpha * p[i];
  r[i] -= alpha * q[i];
}

__global__ void redirect_kernel(Terms next_rr, Terms rr, In r, Out p) {
  const std::size_t i = own_element();
  if (i < p.size()) p[i] = r[i] + quotient(next_rr, rr) * p[i];
}

template <class... Views>
void for_each_element(CudaTask& task, std::size_t size, void (*kernel)(Views...), Views... views) {
  kernel<<<(size + kBlockSize - 1) / kBlockSize, kBlockSize, 0, task.stream()>>>(views...);
  check(cudaGetLastError());
}

// With its result on the device, cuBLAS does not wait for it.
void dot_with_cublas(CudaTask& task, const double* a, Out b, Term result) {
  cublasHandle_t cublas = task.cublas();
  check(cublasSetPointerMode(cublas, CUBLAS_POINTER_MODE_DEVICE));
  const cublasStatus_t status = cublasDdot(cublas, static_cast<int>(b.size()), a, 1, b.data(), 1, result.data());
  check(cublasSetPointerMode(cublas, CUBLAS_POINTER_MODE_HOST));
  check(status);
}

void multiply_with_cusparse(CudaTask& task, Indices offsets, Indices columns, In values, In p, Out q) {
  cusparseConstSpMatDescr_t matrix = nullptr;
  check(cusparseCreateConstCsr(&matrix, q.size(), p.size(), values.size(), offsets.data(), columns.data(),
                               values.data(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                               CUDA_R_64F));
  const std::shared_ptr<const cusparseSpMatDescr> matrix_owner(matrix, cusparseDestroySpMat);
  cusparseConstDnVecDescr_t in = nullptr;
  check(cusparseCreateConstDnVec(&in, p.size(), p.data(), CUDA_R_64F));
  const std::shared_ptr<const cusparseDnVecDescr> in_owner(in, cusparseDestroyDnVec);
  cusparseDnVecDescr_t out = nullptr;
  check(cusparseCreateDnVec(&out, q.size(), q.data(), CUDA_R_64F));
  const std::shared_ptr<const cusparseDnVecDescr> out_owner(out, cusparseDestroyDnVec);

  auto* const cusparse = static_cast<cusparseHandle_t>(task.cuda().handle(kCusparse));
  const double one = 1;
  const double zero = 0;
  std::size_t bytes = 0;
  check(cusparseSpMV_bufferSize(cusparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, in, &zero, out, CUDA_R_64F,
                                CUSPARSE_SPMV_ALG_DEFAULT, &bytes));
  check(cusparseSpMV(cusparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, in, &zero, out, CUDA_R_64F,
                     CUSPARSE_SPMV_ALG_DEFAULT, task.scratch(bytes + 1)));
}

void start(CudaTask& task, In b, Out x, Out r, Out p, Term rr) {
  for_each_element(task, b.size(), start_kernel, b, x, r, p);
  dot_with_cublas(task, r.data(), r, rr);
}

void multiply(CudaTask& task, Indices offsets, Indices columns, In values, std::size_t first, In p, Out q, Term pq) {
  multiply_with_cusparse(task, offsets, columns, values, p, q);
  dot_with_cublas(task, p.data() + first, q, pq);
}

void advance(CudaTask& task, Terms rr, Terms pq, In p, In q, Out x, Out r, Term next_rr) {
  for_each_element(task, x.size(), advance_kernel, rr, pq, p, q, x, r);
  dot_with_cublas(task, r.data(), r, next_rr);
}

void redirect(CudaTask& task, Terms next_rr, Terms rr, In r, Out p) {
  for_each_element(task, p.size(), redirect_kernel, next_rr, rr, r, p);
}

}  // namespace

const Steps<CudaTask> kCudaSteps{start, multiply, advance, redirect};

}  // namespace smlease::cg
