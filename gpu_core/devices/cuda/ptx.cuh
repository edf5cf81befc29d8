// The instructions that the kernels need by name. Written as PTX, they need no CUDA headers.
#pragma once

using Half = unsigned short;

// Four 8x8 matrices of halves, spread over a warp.
struct Fragment {
  unsigned part[4];
};

__device__ inline unsigned pack_halves(float low, float high) {
  unsigned pair;
  asm("{.reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b};}"
      : "=r"(pair)
      : "f"(low), "f"(high));
  return pair;
}

__device__ inline float2 unpack_halves(unsigned pair) {
  float2 numbers;
  asm("{.reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b;}"
      : "=f"(numbers.x), "=f"(numbers.y)
      : "r"(pair));
  return numbers;
}

// Lane i gives the shared address of row i % 8 of matrix i / 8.
template <bool TRANSPOSE>
__device__ inline Fragment load_matrices(const Half* row) {
  Fragment f;
  const unsigned address = __cvta_generic_to_shared(row);
  if (TRANSPOSE)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(f.part[0]), "=r"(f.part[1]), "=r"(f.part[2]), "=r"(f.part[3])
                 : "r"(address)
                 : "memory");
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(f.part[0]), "=r"(f.part[1]), "=r"(f.part[2]), "=r"(f.part[3])
                 : "r"(address)
                 : "memory");
  return f;
}

// sums (16x8) += a (16x16) times b (16x8)
__device__ inline void multiply_16x8(float* sums, const Fragment& a, unsigned b0, unsigned b1) {
#if CAPABILITY >= 80
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a.part[0]), "r"(a.part[1]), "r"(a.part[2]), "r"(a.part[3]), "r"(b0), "r"(b1));
#else
  for (int half = 0; half < 2; ++half)
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a.part[2 * half]), "r"(a.part[2 * half + 1]), "r"(half ? b1 : b0));
#endif
}

// Zeros unless `wanted`. A branch instead of the predicate would keep loads from overlapping.
__device__ inline float4 load4_if(bool wanted, const float* address) {
  float4 four = {};
  asm volatile(
      "{.reg .pred p; setp.ne.b32 p, %5, 0; @p ld.global.cg.v4.f32 {%0, %1, %2, %3}, [%4];}"
      : "+f"(four.x), "+f"(four.y), "+f"(four.z), "+f"(four.w)
      : "l"(address), "r"(int(wanted)));
  return four;
}

__device__ inline uint2 load4_if(bool wanted, const Half* address) {
  uint2 four = {};
  asm volatile("{.reg .pred p; setp.ne.b32 p, %3, 0; @p ld.global.cg.v2.b32 {%0, %1}, [%2];}"
               : "+r"(four.x), "+r"(four.y)
               : "l"(address), "r"(int(wanted)));
  return four;
}

__device__ inline long long load_if(bool wanted, const long long* address) {
  long long word = 0;
  asm volatile("{.reg .pred p; setp.ne.b32 p, %2, 0; @p ld.global.cg.b64 %0, [%1];}"
               : "+l"(word)
               : "l"(address), "r"(int(wanted)));
  return word;
}

// What was written before the value was, is visible after this.
__device__ inline unsigned load_acquiring(const unsigned* address) {
  unsigned word;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(word) : "l"(address) : "memory");
  return word;
}

// Older cards add one number at a time. That is coalesced only where neighbouring lanes have
// neighbouring numbers, and so not in `atomic_add4_if`.
constexpr bool HAS_VECTOR_ATOMICS = CAPABILITY >= 90;

__device__ inline void atomic_add4_if(bool wanted, float* address, float4 change) {
#if CAPABILITY >= 90
  asm volatile(
      "{.reg .pred p; setp.ne.b32 p, %5, 0; @p red.global.add.v4.f32 [%0], {%1, %2, %3, %4};}"
      :
      : "l"(address), "f"(change.x), "f"(change.y), "f"(change.z), "f"(change.w), "r"(int(wanted)));
#else
  if (!wanted) return;
  atomicAdd(address, change.x);
  atomicAdd(address + 1, change.y);
  atomicAdd(address + 2, change.z);
  atomicAdd(address + 3, change.w);
#endif
}

__device__ inline void atomic_add2(Half* address, float low, float high) {
  asm volatile("red.global.add.noftz.f16x2 [%0], %1;" : : "l"(address), "r"(pack_halves(low, high)));
}

__device__ inline void atomic_add4_if(bool wanted, Half* address, float4 change) {
#if CAPABILITY >= 90
  asm volatile(
      "{.reg .pred p; setp.ne.b32 p, %3, 0; @p red.global.add.noftz.v2.f16x2 [%0], {%1, %2};}"
      :
      : "l"(address), "r"(pack_halves(change.x, change.y)), "r"(pack_halves(change.z, change.w)),
        "r"(int(wanted)));
#else
  if (!wanted) return;
  atomic_add2(address, change.x, change.y);
  atomic_add2(address + 2, change.z, change.w);
#endif
}
