// The operands of products that cuBLAS computes on tensor cores.
#pragma once

using Operand16 = unsigned short;

__device__ inline Operand16 narrow(float number) {
  const unsigned bits = __float_as_uint(number);
  return number == number ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fff;
}

__device__ inline float widen(Operand16 operand) {
  return __uint_as_float(unsigned(operand) << 16);
}

__device__ inline void store_four(Operand16* target, const float* four) {
  *(uint2*)target = {narrow(four[0]) | unsigned(narrow(four[1])) << 16,
                     narrow(four[2]) | unsigned(narrow(four[3])) << 16};
}
