// Conjugate-gradient steps for a chunk of vectors, between the matrix products that they share.
// A warp holds a vector in registers. `Passes` in `kernels.py` says how the kernels take turns.
#include "devices/cuda/warp.cuh"

constexpr int FOURS = (WIDTH + 127) / 128;
constexpr int PARTNERS_AT_ONCE = FOURS <= 2 ? 4 : FOURS <= 4 ? 2 : 1;

struct Vector {
  float4 fours[FOURS] = {};

  __device__ static bool has(int i) { return 128 * i + 4 * lane() < WIDTH; }

  __device__ void load(const float* table, long long row) {
#pragma unroll
    for (int i = 0; i < FOURS; ++i)
      if (has(i)) fours[i] = ((const float4*)(table + row * WIDTH))[32 * i + lane()];
  }

  __device__ void store(float* table, long long row) const {
#pragma unroll
    for (int i = 0; i < FOURS; ++i)
      if (has(i)) ((float4*)(table + row * WIDTH))[32 * i + lane()] = fours[i];
  }

  __device__ void add(float factor, const Vector& other) {
#pragma unroll
    for (int i = 0; i < FOURS; ++i) {
      const float4 a = fours[i], b = other.fours[i];
      fours[i] = {a.x + factor * b.x, a.y + factor * b.y, a.z + factor * b.z, a.w + factor * b.w};
    }
  }

  __device__ float dot(const Vector& other) const {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < FOURS; ++i) {
      const float4 a = fours[i], b = other.fours[i];
      sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
    }
    return warp_sum(sum);
  }
};

__device__ inline Vector row_of(const float* table, long long row) {
  Vector vector;
  vector.load(table, row);
  return vector;
}

// Members of `AlsBuffers` in `footprint.py`.
struct Work {
  const int* rows;
  const float* penalties;
  float *squares, *residuals, *directions, *products;
  double* loss;
};

struct Partners {
  const long long* offsets;
  const int* partners;
  const float* confidences;  // or null

  // The first of a row's pairs whose partner is not below `partner`.
  __device__ long long from(int row, int partner) const {
    long long low = offsets[row], high = offsets[row + 1];
    if (low == high || partners[low] >= partner) return low;
    if (partners[high - 1] < partner) return high;
    while (low < high) {
      const long long middle = (low + high) / 2;
      if (partners[middle] < partner) low = middle + 1;
      else high = middle;
    }
    return low;
  }
};

__device__ inline int own_index() { return blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32; }

extern "C" __global__ void begin(Work work, int count, const float* values) {
  const int index = own_index();
  if (index < count) row_of(values, work.rows[index]).store(work.directions, index);
}

// Adds c (v . direction - target) v to `products`, for each partner v from `first` to `last`.
// A block owns a vector. Its warps share the partners, and add their sums in a fixed order.
extern "C" __global__ void __launch_bounds__(32 * MOST_WARPS)
    add_observed(int first_index, Work work, int first_row, Partners pairs, const float* others,
                 int first, int last, float target) {
  const int index = first_index + blockIdx.x, row = first_row + work.rows[index];
  const int warp = threadIdx.x / 32, warps = blockDim.x / 32;
  const long long start = pairs.from(row, first), end = pairs.from(row, last);
  if (start == end) return;
  const Vector direction = row_of(work.directions, index);
  Vector sum;
  float loss = 0;
  for (long long at = start + warp * PARTNERS_AT_ONCE; at < end; at += warps * PARTNERS_AT_ONCE) {
    Vector loaded[PARTNERS_AT_ONCE];
    float confidences[PARTNERS_AT_ONCE];
#pragma unroll
    for (int i = 0; i < PARTNERS_AT_ONCE; ++i) {
      const long long inside = at + i < end ? at + i : at;
      loaded[i].load(others, pairs.partners[inside] - first);
      confidences[i] = at + i >= end ? 0 : pairs.confidences ? pairs.confidences[inside] : 1;
    }
#pragma unroll
    for (int i = 0; i < PARTNERS_AT_ONCE; ++i) {
      const float factor = confidences[i] * (loaded[i].dot(direction) - target);
      sum.add(factor, loaded[i]);
      loss -= factor;
    }
  }
  for (int turn = 0; turn < warps; ++turn) {
    if (turn == warp) {
      sum.add(1, row_of(work.products, index));
      sum.store(work.products, index);
    }
    __syncthreads();
  }
  if (target != 0 && lane() == 0) atomicAdd(work.loss, double(loss));
}

extern "C" __global__ void step(Work work, int count, float* values, int is_first) {
  const int index = own_index();
  if (index >= count) return;
  const Vector direction = row_of(work.directions, index);
  Vector product = row_of(work.products, index), residual;
  product.add(work.penalties[index], direction);
  const float square = work.squares[index], curvature = direction.dot(product);
  if (is_first) {
    if (lane() == 0) atomicAdd(work.loss, double(curvature));
    residual.add(-1, product);
  } else {
    if (!(square > SOLVED_SQUARE && curvature > 0)) return;
    Vector vector = row_of(values, work.rows[index]);
    vector.add(square / curvature, direction);
    vector.store(values, work.rows[index]);
    residual.load(work.residuals, index);
    residual.add(-square / curvature, product);
  }
  residual.store(work.residuals, index);
  const float next_square = residual.dot(residual);
  if (lane() == 0) work.squares[index] = next_square;
  if (!is_first) residual.add(next_square / square, direction);
  residual.store(work.directions, index);
}
