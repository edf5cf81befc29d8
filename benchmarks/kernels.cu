// The least that a kernel can do with randomly placed memory.

__device__ inline unsigned long long place(unsigned long long index, unsigned long long count) {
  unsigned long long bits = (index + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  return __umul64hi((bits ^ (bits >> 27)) * 0x94D049BB133111EB, count);
}

// A warp reads and writes four rows of 512 bytes.
extern "C" __global__ void move_rows(float4* table, long long rows) {
  const long long warp = ((long long)blockIdx.x * blockDim.x + threadIdx.x) / 32;
  float4 *own[4], values[4];
  for (int i = 0; i < 4; ++i) {
    own[i] = table + place(4 * warp + i, rows) * 32 + threadIdx.x % 32;
    values[i] = __ldcg(own[i]);
  }
  for (int i = 0; i < 4; ++i) values[i].x += 1, *own[i] = values[i];
}

// A thread reads four single words. The table is zeros, so nothing is written.
extern "C" __global__ void read_words(int* table, long long words) {
  const long long thread = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  int sum = 0;
  for (int i = 0; i < 4; ++i) sum += table[place(4 * thread + i, words)];
  if (sum) table[0] = sum;
}
