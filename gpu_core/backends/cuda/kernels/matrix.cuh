// 16x16 tensor-core products of half-precision matrices in shared memory, by one warp.
#pragma once
#include "ptx.cuh"

constexpr unsigned WHOLE_WARP = 0xffffffff;

__device__ inline int lane() { return threadIdx.x % 32; }

// A warp's 16x16 float result. A thread holds four pairs of neighbouring columns.
struct Product {
  float sums[8] = {};

  __device__ static int row(int pair) { return lane() / 4 + pair % 2 * 8; }
  __device__ static int column(int pair) { return lane() % 4 * 2 + pair / 2 * 8; }

  __device__ void add(const Fragment& left, const Fragment& right) {
    multiply_16x8(sums, left, right.part[0], right.part[1]);
    multiply_16x8(sums + 4, left, right.part[2], right.part[3]);
  }
};

enum Operand { LEFT, RIGHT };

// The 16x16 block at (row, column), or its transpose, as one operand of a product.
template <Operand OPERAND, bool TRANSPOSED, int STRIDE>
__device__ inline Fragment load_block(const Half (*matrix)[STRIDE], int row, int column) {
  const Half* own = &matrix[row + lane() % 16][column + lane() / 16 * 8];
  const Fragment f = load_matrices<(OPERAND == RIGHT) != TRANSPOSED>(own);
  return TRANSPOSED ? Fragment{f.part[0], f.part[2], f.part[1], f.part[3]} : f;
}

__device__ inline float warp_sum(float value) {
  for (int distance = 16; distance; distance /= 2)
    value += __shfl_xor_sync(WHOLE_WARP, value, distance);
  return value;
}
