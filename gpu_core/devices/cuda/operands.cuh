// The operands of products that cuBLAS computes on tensor cores: bfloat16, or halves on the cards
// whose tensor cores lack it. `products.py` makes the same choice.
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
#else
__device__ inline unsigned narrow_two(float low, float high) { return pack_halves(low, high); }
__device__ inline float widen(Operand16 operand) { return unpack_halves(operand).x; }
#endif

__device__ inline Operand16 narrow(float number) { return narrow_two(number, 0); }

__device__ inline void store_four(Operand16* target, const float* four) {
  *(uint2*)target = {narrow_two(four[0], four[1]), narrow_two(four[2], four[3])};
}
