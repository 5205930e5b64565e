// Stands in for libcuda.so.1, with one GPU and nothing that opening it needs. The test sets the variables.
#include <cuda.h>

#include <cstring>

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,*-non-const-global-*)
extern "C" {

int start_result = CUDA_SUCCESS;
int driver_version = CUDA_VERSION;
int compute_mode = CU_COMPUTEMODE_DEFAULT;

CUresult cuInit(unsigned /*flags*/) { return static_cast<CUresult>(start_result); }
CUresult cuDriverGetVersion(int* version) { return *version = driver_version, CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int* count) { return *count = 1, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  std::strncpy(name, "Broken", size);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE ? compute_mode : 9;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* /*context*/, CUdevice /*device*/) {
  return compute_mode == CU_COMPUTEMODE_EXCLUSIVE_PROCESS ? CUDA_ERROR_DEVICE_UNAVAILABLE : CUDA_SUCCESS;
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,*-non-const-global-*)
