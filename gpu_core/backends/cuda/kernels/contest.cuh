// The buffers of a contest, which `tasks/knowledge/recipe.py` explains. Operands are bfloat16.
#pragma once

using Operand16 = unsigned short;

__device__ inline Operand16 narrow(float number) {
  const unsigned bits = __float_as_uint(number);
  return number == number ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fff;
}

__device__ inline float widen(Operand16 operand) { return __uint_as_float(unsigned(operand) << 16); }

__device__ inline void store_four(Operand16* target, const float* four) {
  *(uint2*)target = {narrow(four[0]) | unsigned(narrow(four[1])) << 16,
                     narrow(four[2]) | unsigned(narrow(four[3])) << 16};
}

__device__ inline float minus_infinity() { return __uint_as_float(0xff800000); }

struct Contest {
  int *claims, *occurrences;
  float* gradients;
  Operand16* queries;
  float *query_squares, *query_gradients;
  int* labels;
  Operand16* candidates;
  float *candidate_squares, *biases, *scores;
  Operand16* slopes;
  int width;  // candidates in each chunk
};
