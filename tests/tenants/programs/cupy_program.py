import cupy

from common import report

VISIT = """extern "C" __global__ void visit(int* seen) {
  int sm;
  asm volatile("nanosleep.u32 20000; mov.u32 %0, %%smid;" : "=r"(sm));
  seen[sm] = 1;
}"""

seen = cupy.zeros(256, cupy.int32)
matrix = cupy.sin(cupy.arange(1 << 20, dtype=cupy.float64) ** 1.5).reshape(1024, 1024)
with cupy.cuda.Stream():  # A blocking one, ordered with the default stream only implicitly.
    product = matrix @ matrix.T + 1024 * cupy.eye(1024)
    cupy.RawKernel(VISIT, "visit")((4096,), (1024,), (seen,))
spectrum = cupy.fft.fft2(cupy.linalg.cholesky(product))
report([float(abs(spectrum).sum()), float(cupy.sort(product.ravel())[1000])], int(seen.sum()))
