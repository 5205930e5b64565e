// The built-in workloads for OpenCL. Each adds `step` times its result to the elements of the output from `first` on.
// THREADS, LEVELS, CHAINS and DECAY come with the build options.

#define PATCH 4  // A work-item's square of C.
#define SIDE 16  // Of a work-group.
#define TILE (PATCH * SIDE)

kernel void gemm(ulong m, ulong n, ulong k, float step, global const float* a, global const float* b, global float* c) {
  local float as[SIDE][TILE], bs[SIDE][TILE];
  const size_t x = get_local_id(0), y = get_local_id(1);
  const size_t top = get_group_id(0) * TILE, left = get_group_id(1) * TILE;
  float4 sums[PATCH] = {0};
  for (ulong depth = 0; depth < k; depth += SIDE) {
    for (int p = 0; p < PATCH; ++p) {
      const size_t i = x + p * SIDE;
      as[y][i] = top + i < m && depth + y < k ? a[(depth + y) * m + top + i] : 0;
      bs[y][i] = left + i < n && depth + y < k ? b[(depth + y) * n + left + i] : 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int d = 0; d < SIDE; ++d) {
      for (int j = 0; j < PATCH; ++j) sums[j] += vload4(x, as[d]) * bs[d][y * PATCH + j];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  for (int j = 0; j < PATCH; ++j) {
    float patch[PATCH];
    vstore4(sums[j], 0, patch);
    for (int i = 0; i < PATCH; ++i) {
      const size_t row = top + x * PATCH + i, column = left + y * PATCH + j;
      if (row < m && column < n) c[column * m + row] += step * patch[i];
    }
  }
}

kernel void axpy(global const float* x, ulong first, float step, global float* y) {
  y[get_global_id(0)] += step * x[first + get_global_id(0)];
}

kernel void stencil(ulong n, global const float* grid, ulong first, float step, global float* y) {
  const ulong i = first + get_global_id(0), row = i / n, column = i % n;
  y[i - first] += step * ((column > 0 ? grid[i - 1] : 0) + (column + 1 < n ? grid[i + 1] : 0) +
                          (row > 0 ? grid[i - n] : 0) + (row + 1 < n ? grid[i + n] : 0) - 4 * grid[i]);
}

kernel void spmv(global const uint* starts, global const uint* columns, global const float* values,
                 global const float* x, ulong first, float step, global float* y) {
  const ulong row = first + get_global_id(0);
  float sum = 0;
  for (uint e = starts[row]; e < starts[row + 1]; ++e) sum += values[e] * x[columns[e]];
  y[row - first] += step * sum;
}

kernel void gather(ulong n, uint reads, global const float* x, ulong first, float step, global float* y) {
  float sum = 0;
  for (uint read = 0; read < reads; ++read) {
    const ulong i = first + get_global_id(0) + read * (n / reads);
    sum += x[i < n ? i : i - n];
  }
  y[get_global_id(0)] += step * sum;
}

kernel void arithmetic(uint rounds, global const float* x, ulong first, float step, global float* y) {
  const float input = x[first + get_global_id(0)];
  float values[CHAINS], sum = 0;
  for (int c = 0; c < CHAINS; ++c) values[c] = c;
  for (uint round = 0; round < rounds; ++round) {
    for (int c = 0; c < CHAINS; ++c) values[c] = values[c] * DECAY + input;
  }
  for (int c = 0; c < CHAINS; ++c) sum += values[c];
  y[get_global_id(0)] += step * sum;
}

void add_atomically(global float* target, float amount) {
  for (int seen = as_int(*target), old = ~seen; old != seen;) {
    old = seen;
    seen = atomic_cmpxchg((volatile global int*)target, old, as_int(as_float(old) + amount));
  }
}

kernel void reduce(global const float* x, ulong size, float step, global float* total) {
  local float sums[THREADS];
  const size_t item = get_local_id(0);
  float sum = 0;
  for (ulong i = get_global_id(0); i < size; i += get_global_size(0)) sum += x[i];
  sums[item] = sum;
  for (size_t gap = THREADS / 2; gap > 0; gap /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < gap) sums[item] += sums[item + gap];
  }
  if (item == 0) add_atomically(total, step * sums[0]);
}

kernel void histogram(global const float* x, ulong size, float step, global float* bins) {
  local uint counts[LEVELS];
  const size_t item = get_local_id(0);
  counts[item] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (ulong i = get_global_id(0); i < size; i += get_global_size(0)) {
    atomic_inc(&counts[(uint)((x[i] + 1) * (LEVELS / 2))]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  add_atomically(&bins[item], step * counts[item]);
}
