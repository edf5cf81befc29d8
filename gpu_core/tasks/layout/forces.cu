// A layout's forces, which `tasks/layout/kernels.py` explains. A thread owns one point and writes
// only that row. A block shares its negatives.
#include "engine/optimizers/optimizers.cuh"
#include "devices/cuda/random.cuh"
#include "devices/cuda/warp.cuh"

struct Graph {
  const long long* offsets;
  const int* neighbors;
  const float* weights;

  // The first of a node's arcs that leads to `least` or beyond.
  __device__ long long first_arc(int node, int least) const {
    long long low = offsets[node], high = offsets[node + 1];
    if (low == high || neighbors[low] >= least) return low;
    if (neighbors[high - 1] < least) return high;
    while (low < high) {
      const long long middle = (low + high) / 2;
      if (neighbors[middle] < least) low = middle + 1;
      else high = middle;
    }
    return low;
  }
};

struct Side {
  const float4* places;
  const bool* is_point;
};

struct BlockForces {
  int first_head, first_tail, negatives;
  float repulsion;
};

// From `other` to `own`, with 1 + d^2 as the fourth number.
__device__ inline float4 offset_from(float4 other, float4 own) {
  const float x = own.x - other.x, y = own.y - other.y, z = own.z - other.z;
  return {x, y, z, 1 + x * x + y * y + z * z};
}

__device__ inline void add_scaled(float4& sum, float factor, float4 offset) {
  sum.x += factor * offset.x, sum.y += factor * offset.y, sum.z += factor * offset.z;
}

extern "C" __global__ void add_gradient(Graph graph, Side heads, Side tails, int rows,
                                        BlockForces forces, Bits key, float4* gradient,
                                        double* totals) {
  __shared__ float4 negatives[MAX_NEGATIVES];
  // One from each stretch of the rows, so that as many negatives as rows are all of them.
  for (int i = threadIdx.x; i < forces.negatives; i += TILE) {
    Random random(key, rows + (Bits)blockIdx.x * forces.negatives + i);
    const int row = ((long long)i * rows + random.below(rows)) / forces.negatives;
    const float4 place = tails.places[row];
    negatives[i] = {place.x, place.y, place.z, tails.is_point[row] ? forces.repulsion : 0};
  }
  __syncthreads();

  const int point = blockIdx.x * TILE + threadIdx.x;
  const bool is_real = point < rows && heads.is_point[point];
  const bool measures = blockIdx.x % MEASURED_EVERY == 0;
  float loss = 0;
  if (is_real) {
    const float4 own = heads.places[point];
    Random random(key, point);
    float4 sum = {JITTER * (random.uniform() - 0.5f), JITTER * (random.uniform() - 0.5f)};
    long long arc = graph.first_arc(forces.first_head + point, forces.first_tail);
    const long long end = graph.first_arc(forces.first_head + point, forces.first_tail + rows);
    const int stride = max(1, int((end - arc + MOST_ARCS - 1) / MOST_ARCS));
    if (stride > 1) arc += random.below(stride);
#pragma unroll 4
    for (; arc < end; arc += stride) {
      const float4 offset = offset_from(tails.places[graph.neighbors[arc] - forces.first_tail], own);
      const float weight = graph.weights[arc] * stride;
      add_scaled(sum, __fdividef(weight, offset.w), offset);
      loss += weight * __logf(offset.w);
    }
#pragma unroll 8
    for (int i = 0; i < forces.negatives; ++i) {
      const float4 other = negatives[i], offset = offset_from(other, own);
      const float closeness = __fdividef(1, offset.w), crowding = other.w * closeness;
      add_scaled(sum, -crowding * closeness, offset);
      loss += crowding;
    }
    add_scaled(gradient[point], 1, sum);
  }
  if (!measures) return;
  const float losses = warp_sum(loss), measured = warp_sum<float>(is_real);
  if (lane() == 0) atomicAdd(totals, double(losses)), atomicAdd(totals + 1, double(measured));
}

extern "C" __global__ void descend_points(Rows rows, float4* gradient, const float* gradient_scale,
                                          int count, int dim, float rate) {
  const int point = blockIdx.x * TILE + threadIdx.x;
  if (point >= count) return;
  float4 g = {};
  add_scaled(g, gradient_scale[point], gradient[point]);
  gradient[point] = {};
  rate *= begin_update(rows, point, (g.x * g.x + g.y * g.y + g.z * g.z) / dim);
  add_scaled(((float4*)rows.values)[point], 1, descend(rows, 4LL * point, g, rate));
}
