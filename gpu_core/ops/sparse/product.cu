// result = matrix @ table + factor * addend, for a matrix in compressed sparse rows.
//
// Warps get equal segments of the rows and entries together (the merge path of Merrill and Garland
// 2016), and own the rows that begin there. A row that is longer than a segment is shared by the
// whole block. No sum is atomic, so the rounding is the same in every run and at every width.
//
// blockIdx.y picks a span of columns. The narrower that is, the more hubs stay in the L2 cache.
#include "devices/cuda/warp.cuh"

struct Matrix {
  const long long* offsets;
  const int* indices;
  const float* values;

  // The first row from `low` to `high` that begins at `place` of the merge path, or later.
  __device__ int row_from(long long place, int low, int high) const {
    while (low < high) {
      const long long step = (high - low + 31) / 32, row = low + lane() * step;
      const int earlier = __popc(__ballot_sync(WHOLE_WARP, row < high && offsets[row] + row < place));
      high = min((long long)high, low + earlier * step);
      if (earlier) low += (earlier - 1) * step + 1;
    }
    return low;
  }
};

// A lane's part of a row. Neighbouring lanes have neighbouring columns.
struct Span {
  float numbers[COLUMNS_OF_A_LANE] = {};

  __device__ static int column(int i) { return (blockIdx.y * COLUMNS_OF_A_LANE + i) * 32 + lane(); }

  // Lanes beyond the row repeat its end, since a branch would keep loads from overlapping.
  __device__ void load(const float* table, long long row, int width) {
#pragma unroll
    for (int i = 0; i < COLUMNS_OF_A_LANE; ++i)
      numbers[i] = __ldg(table + row * width + min(column(i), width - 1));
  }

  __device__ void store(float* table, long long row, int width) const {
#pragma unroll
    for (int i = 0; i < COLUMNS_OF_A_LANE; ++i)
      if (column(i) < width) __stcs(table + row * width + column(i), numbers[i]);
  }

  __device__ void add(float factor, const Span& other) {
#pragma unroll
    for (int i = 0; i < COLUMNS_OF_A_LANE; ++i) numbers[i] += factor * other.numbers[i];
  }
};

// Calls `visit(entry, value, its row of the table)` for the entries from `first` to `first + count`.
template <class Visit>
__device__ inline void for_entries(const Matrix& matrix, long long first, int count,
                                   const float* table, int width, Visit visit) {
  for (int start = 0; start < count; start += 32) {
    const long long own = first + min(start + int(lane()), count - 1);
    const int index = __ldcs(matrix.indices + own);
    const float value = __ldcs(matrix.values + own);
#pragma unroll 1
    for (int done = 0; done < 32 && start + done < count; done += ROWS_AT_ONCE) {
      Span rows[ROWS_AT_ONCE];
#pragma unroll
      for (int i = 0; i < ROWS_AT_ONCE; ++i)
        rows[i].load(table, __shfl_sync(WHOLE_WARP, index, done + i), width);
#pragma unroll
      for (int i = 0; i < ROWS_AT_ONCE; ++i) {
        const float weight = __shfl_sync(WHOLE_WARP, value, done + i);
        if (start + done + i < count) visit(start + done + i, weight, rows[i]);
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(32 * WARPS, BLOCKS_AT_ONCE)
    multiply(float* result, Matrix matrix, const float* table, float factor, const float* addend,
             int rows, int width, int segment) {
  __shared__ int long_rows[WARPS];
  __shared__ float parts[WARPS][COLUMNS_OF_A_LANE][32];
  const int warp = threadIdx.x / 32;
  const long long place = ((long long)blockIdx.x * WARPS + warp) * segment;
  int row = matrix.row_from(place, 0, rows);
  int end = matrix.row_from(place + segment, row, row + min(segment, rows - row));
  const bool ends_long = row < end && matrix.offsets[end] - matrix.offsets[end - 1] > segment;
  end -= ends_long;
  if (lane() == 0) long_rows[warp] = ends_long ? end : -1;

  if (row < end) {
    const long long first = matrix.offsets[row];
    Span sum, added;
    int row_end;
    const auto begin_row = [&] {
      row_end = matrix.offsets[row + 1] - first, sum = {};
      if (factor != 0) added.load(addend, row, width);
    };
    const auto finish_row = [&] {
      sum.add(factor, added);
      sum.store(result, row, width);
      if (++row < end) begin_row();
    };
    begin_row();
    const auto add = [&](int entry, float value, const Span& other) {
      while (entry == row_end) finish_row();
      sum.add(value, other);
    };
    for_entries(matrix, first, matrix.offsets[end] - first, table, width, add);
    while (row < end) finish_row();
  }

  __syncthreads();
  for (const int row : long_rows) {
    if (row < 0) continue;
    const long long first = matrix.offsets[row], count = matrix.offsets[row + 1] - first;
    const long long from = count * warp / WARPS, to = count * (warp + 1) / WARPS;
    Span sum, added;
    const auto add = [&](int, float value, const Span& other) { sum.add(value, other); };
    for_entries(matrix, first + from, to - from, table, width, add);
    for (int i = 0; i < COLUMNS_OF_A_LANE; ++i) parts[warp][i][lane()] = sum.numbers[i];
    __syncthreads();
    if (warp == 0) {
      for (int other = 1; other < WARPS; ++other)
        for (int i = 0; i < COLUMNS_OF_A_LANE; ++i) sum.numbers[i] += parts[other][i][lane()];
      if (factor != 0) added.load(addend, row, width);
      sum.add(factor, added);
      sum.store(result, row, width);
    }
    __syncthreads();
  }
}
