// Sums across a warp or a block.
#pragma once

constexpr unsigned WHOLE_WARP = 0xffffffff;

__device__ inline unsigned lane() { return threadIdx.x % 32; }

template <class Number>
__device__ inline Number warp_sum(Number value) {
  static_assert(Number(0.5) > 0 && Number(0.5) < 1, "sum floating-point numbers");
  for (int distance = 16; distance; distance /= 2)
    value += __shfl_xor_sync(WHOLE_WARP, value, distance);
  return value;
}

// Of this lane's value and all before it.
__device__ inline int warp_running_sum(int value) {
  for (int distance = 1; distance < 32; distance *= 2) {
    const int earlier = __shfl_up_sync(WHOLE_WARP, value, distance);
    if (lane() >= distance) value += earlier;
  }
  return value;
}

// Every thread of the block gets all values combined. `neutral` must have no effect on `combine`.
template <class Combine>
__device__ inline float block_reduce(float value, float neutral, Combine combine) {
  __shared__ float of_warps[32];
  for (int distance = 16; distance; distance /= 2)
    value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
  __syncthreads();
  if (lane() == 0) of_warps[threadIdx.x / 32] = value;
  __syncthreads();
  value = lane() < blockDim.x / 32 ? of_warps[lane()] : neutral;
  for (int distance = 16; distance; distance /= 2)
    value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
  return value;
}

__device__ inline float block_sum(float value) {
  return block_reduce(value, 0, [](float a, float b) { return a + b; });
}
