// Sums across a warp.
#pragma once

constexpr unsigned WHOLE_WARP = 0xffffffff;

__device__ inline unsigned lane() { return threadIdx.x % 32; }

__device__ inline float warp_sum(float value) {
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
