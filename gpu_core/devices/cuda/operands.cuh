// The operands of products that cuBLAS computes on tensor cores: bfloat16, or halves on the cards
// whose tensor cores lack it. `products.py` makes the same choice.
#pragma once
#include "devices/cuda/ptx.cuh"

using Operand16 = unsigned short;

#if CAPABILITY >= 80
__device__ inline Operand16 narrow(float number) {
  const unsigned bits = __float_as_uint(number);
  return number == number ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fff;
}

__device__ inline float widen(Operand16 operand) {
  return __uint_as_float(unsigned(operand) << 16);
}
#else
__device__ inline Operand16 narrow(float number) { return pack_halves(number, 0); }
__device__ inline float widen(Operand16 operand) { return unpack_halves(operand).x; }
#endif

__device__ inline void store_four(Operand16* target, const float* four) {
  *(uint2*)target = {narrow(four[0]) | unsigned(narrow(four[1])) << 16,
                     narrow(four[2]) | unsigned(narrow(four[3])) << 16};
}
