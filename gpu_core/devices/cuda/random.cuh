// SplitMix64 streams that start from a key and an index. The CPU back end draws the same numbers.
#pragma once

using Bits = unsigned long long;

class Random {
  static constexpr Bits GAMMA = 0x9E3779B97F4A7C15;
  Bits state;

  __device__ static Bits mix(Bits bits) {
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
  }

 public:
  __device__ Random(Bits key, Bits index) : state(mix(key + index * GAMMA)) {}
  __device__ Bits next() { return mix(state += GAMMA); }
  __device__ float uniform() { return int(next() >> 40) * 0x1p-24f; }
  __device__ int below(int count) { return int((long long)(next() >> 11) * 0x1p-53 * count); }
};
