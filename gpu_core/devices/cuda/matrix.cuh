// 16x16 tensor-core products of half-precision matrices in shared memory, by one warp.
#pragma once
#include "devices/cuda/ptx.cuh"
#include "devices/cuda/warp.cuh"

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

// A left operand with 16 numbers on its diagonal. Each is given twice, as a pair of halves.
__device__ inline Fragment diagonal(const unsigned* numbers) {
  const unsigned row = Product::row(0), column = Product::column(0);
  const unsigned own = row == column ? 0xffff : row == column + 1 ? 0xffff0000 : 0;
  return {numbers[row] & own, 0, 0, numbers[row + 8] & own};
}
