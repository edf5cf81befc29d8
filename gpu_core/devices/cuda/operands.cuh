// The operands of large products on tensor cores: bfloat16, or halves on the cards whose tensor
// cores lack it. `products.py` makes the same choice.
#pragma once
#include "devices/cuda/ptx.cuh"

using Operand16 = unsigned short;

#if CAPABILITY >= 80
__device__ inline unsigned narrow_two(float low, float high) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  return pair;
}

__device__ inline float widen(Operand16 operand) {
  return __uint_as_float(unsigned(operand) << 16);
}

// As `multiply_16x8`.
__device__ inline void multiply_operands(float* sums, const Fragment& a, unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a.part[0]), "r"(a.part[1]), "r"(a.part[2]), "r"(a.part[3]), "r"(b0), "r"(b1));
}
#else
__device__ inline unsigned narrow_two(float low, float high) { return pack_halves(low, high); }
__device__ inline float widen(Operand16 operand) { return unpack_halves(operand).x; }

__device__ inline void multiply_operands(float* sums, const Fragment& a, unsigned b0, unsigned b1) {
  multiply_16x8(sums, a, b0, b1);
}
#endif

__device__ inline Operand16 narrow(float number) { return narrow_two(number, 0); }

__device__ inline void store_four(Operand16* target, const float* four) {
  *(uint2*)target = {narrow_two(four[0], four[1]), narrow_two(four[2], four[3])};
}
