// result = matrix @ table + factor * addend, for a matrix in compressed sparse rows.
//
// A warp owns one row's span of 32 * COLUMNS_OF_A_LANE columns. Neighbouring lanes read
// neighbouring numbers of the table, and each sums its own columns in the order of the entries.

extern "C" __global__ void multiply(float* result, const long long* __restrict__ offsets,
                                    const int* __restrict__ indices,
                                    const float* __restrict__ values,
                                    const float* __restrict__ table, float factor,
                                    const float* addend, int rows, int width, int spans) {
  const long long warp = ((long long)blockIdx.x * blockDim.x + threadIdx.x) / 32;
  const long long row = warp / spans;
  if (row >= rows) return;
  const int first = int(warp % spans) * 32 * COLUMNS_OF_A_LANE + threadIdx.x % 32;

  float totals[COLUMNS_OF_A_LANE] = {};
  const long long end = offsets[row + 1];
#pragma unroll 4
  for (long long entry = offsets[row]; entry < end; ++entry) {
    const float* source = table + (long long)indices[entry] * width + first;
    const float value = values[entry];
#pragma unroll
    for (int i = 0; i < COLUMNS_OF_A_LANE; ++i)
      if (first + 32 * i < width) totals[i] += value * source[32 * i];
  }
#pragma unroll
  for (int i = 0; i < COLUMNS_OF_A_LANE; ++i) {
    const long long at = row * width + first + 32 * i;
    if (first + 32 * i < width) result[at] = totals[i] + (factor != 0 ? factor * addend[at] : 0);
  }
}
