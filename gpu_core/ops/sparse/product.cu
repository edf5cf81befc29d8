// result = matrix @ table + factor * addend, for a matrix in compressed sparse rows.
//
// A warp owns one row's span of 32 * COLUMNS_OF_A_LANE columns. Neighbouring lanes read
// neighbouring numbers of the table, and each sums its own columns in the order of the entries.
// A hub's row would outlast all the others if its warp did not read many rows at once.
#include "devices/cuda/warp.cuh"

extern "C" __global__ void multiply(float* result, const long long* __restrict__ offsets,
                                    const int* __restrict__ indices,
                                    const float* __restrict__ values,
                                    const float* __restrict__ table, float factor,
                                    const float* addend, int rows, int width, int spans) {
  const long long warp = ((long long)blockIdx.x * blockDim.x + threadIdx.x) / 32;
  const long long row = warp / spans;
  if (row >= rows) return;
  const int first = int(warp % spans) * 32 * COLUMNS_OF_A_LANE + lane();

  float totals[COLUMNS_OF_A_LANE] = {};
  const long long end = offsets[row + 1];
  for (long long start = offsets[row]; start < end; start += 32) {
    const int count = min(end - start, 32ll);
    const int index = lane() < count ? indices[start + lane()] : 0;
    const float value = lane() < count ? values[start + lane()] : 0;
    for (int done = 0; done < count; done += ROWS_AT_ONCE) {
      float loaded[ROWS_AT_ONCE][COLUMNS_OF_A_LANE];
#pragma unroll
      for (int j = 0; j < ROWS_AT_ONCE; ++j) {
        const long long source = __shfl_sync(WHOLE_WARP, index, done + j);
#pragma unroll
        for (int i = 0, column = first; i < COLUMNS_OF_A_LANE; ++i, column += 32)
          loaded[j][i] = done + j < count && column < width ? table[source * width + column] : 0;
      }
#pragma unroll
      for (int j = 0; j < ROWS_AT_ONCE; ++j) {
        const float weight = __shfl_sync(WHOLE_WARP, value, done + j);
#pragma unroll
        for (int i = 0; i < COLUMNS_OF_A_LANE; ++i) totals[i] += weight * loaded[j][i];
      }
    }
  }
#pragma unroll
  for (int i = 0; i < COLUMNS_OF_A_LANE; ++i) {
    const long long at = row * width + first + 32 * i;
    if (first + 32 * i < width) result[at] = totals[i] + (factor != 0 ? factor * addend[at] : 0);
  }
}
