// The search for nearest neighbours.
//
// `center_rows` narrows vectors to 16 bits. `screen` multiplies them on tensor cores, and turns each
// product into a bound that the pair's true score cannot exceed. It compares the bounds, still in
// registers, with the end of each query's list, and stores only the few runs in which one passes.
// `exclude` strikes pairs out of those. `select_nearest` measures the candidates that are left in
// float32, so lists are exact.
#include "devices/cuda/operands.cuh"
#include "devices/cuda/warp.cuh"

// The most that narrowing moves a vector: relative to its length, and where halves underflow.
constexpr float ROUNDING = 0x1p-8f, UNDERFLOW = CAPABILITY >= 80 ? 0 : 0x1p-15f;
constexpr float LARGEST_HALF = 65504;

// A thread of `screen` holds the bounds of a run of candidates, and a word has a span's flags.
constexpr int RUN = TILE / 4, TILES_IN_SPAN = SPAN / TILE, FRAGMENTS = TILE / 16;
static_assert(RUN == 16 && SPAN == 32 * RUN);

struct Vectors {
  const float* values;
  int width;

  __device__ const float* row(int place) const { return values + (long long)place * width; }
};

// The queries or the candidates. Their operands are stored as the tensor cores take them, as
// [tile][step of 16 numbers][fragment][lane], so that a warp reads them without shared memory.
struct Side {
  const int* places;
  uint4* operands;
  float* squares;
  int steps;

  __device__ uint4* fragments(int tile, int step) const {
    return operands + ((long long)tile * steps + step) * FRAGMENTS * 32;
  }
};

struct Chunk {
  int queries, candidates, seen, k, skips_own;
};

struct Bounds {
  float* values;         // [queries, stride], written only in flagged runs
  unsigned char* flags;  // [queries, spans, run in its tile], with a bit for each tile
  int stride, spans;

  __device__ float* row(int query) const { return values + (long long)query * stride; }
};

__device__ inline float infinity() { return __uint_as_float(0x7f800000); }

__device__ inline int own_row() { return blockIdx.x * WARPS + threadIdx.x / 32; }

// A warp owns one row. Rows from `count` to `padded` are infinitely far from everything.
extern "C" __global__ void center_rows(Vectors vectors, const float* center, Side side,
                                       int are_queries, int count, int padded) {
  const int index = own_row(), row = index % TILE;
  if (index >= padded) return;
  const float* vector = index < count ? vectors.row(side.places[index]) : center;
  // Candidates are dealt out so that the columns which a thread gets of a product are one run.
  const int slot = are_queries ? row : row % RUN / 2 * 8 + row / RUN * 2 + row % 2;
  const int first_lane = slot / 16 * 32 + slot % 8 * 4, half = slot / 8 % 2;
  float squares = 0;
  for (int column = lane() * 4; column < 16 * side.steps; column += 128) {
    float four[4] = {};
    if (column < vectors.width) {
      const float4 a = *(float4*)(vector + column), b = *(float4*)(center + column);
      four[0] = a.x - b.x, four[1] = a.y - b.y, four[2] = a.z - b.z, four[3] = a.w - b.w;
    }
    // Clamping can only shorten a distance, so it rules out no true neighbour.
    if (CAPABILITY < 80)
      for (float& number : four) number = fminf(fmaxf(number, -LARGEST_HALF), LARGEST_HALF);
    for (int i = 0; i < 4; ++i) squares += widen(narrow(four[i])) * widen(narrow(four[i]));
    unsigned* parts =
        (unsigned*)(side.fragments(index / TILE, column / 16) + first_lane + lane() % 4);
    if (are_queries)
      parts[half] = narrow_two(four[0], four[1]), parts[2 + half] = narrow_two(four[2], four[3]);
    else
      store_four((Operand16*)(parts + 2 * half), four);
  }
  squares = warp_sum(squares);
  if (COMPARISON == DOT) squares = -sqrtf(squares) - UNDERFLOW / ROUNDING;
  if (lane() == 0) side.squares[index] = index < count ? squares : infinity();
}

// A pair's bound is its product, plus this times the candidate's square.
__device__ inline float slope_for(float square, float error) {
  return COMPARISON == DOT ? 1.01f * (2 * ROUNDING + error) * square : -0.5f;
}

// A candidate can be nearer than `farthest` only if its bound is above this.
__device__ inline float bar_for(float farthest, float square, float error) {
  if (COMPARISON == DOT) return -farthest;
  if (farthest == 0) return infinity();
  const float radius = sqrtf(farthest), reach = 1.01f * (2 * sqrtf(square) + radius);
  const float rounded = radius + ROUNDING * reach + UNDERFLOW;
  return (square - rounded * rounded - error * reach * reach) / 2;
}

// One step's operands of a tile of queries and a tile of candidates.
struct Step {
  uint4 left[FRAGMENTS], right[FRAGMENTS];

  __device__ void load(const uint4* queries, const uint4* candidates) {
#pragma unroll
    for (int i = 0; i < FRAGMENTS; ++i) right[i] = __ldg(candidates + 32 * i);
#pragma unroll
    for (int i = 0; i < FRAGMENTS; ++i) left[i] = __ldg(queries + 32 * i);
  }

  __device__ void add_to(float (&sums)[FRAGMENTS][2 * FRAGMENTS][4]) const {
#pragma unroll
    for (int i = 0; i < FRAGMENTS; ++i) {
      const Fragment a = {left[i].x, left[i].y, left[i].z, left[i].w};
#pragma unroll
      for (int j = 0; j < FRAGMENTS; ++j) {
        multiply_operands(sums[i][2 * j], a, right[j].x, right[j].y);
        multiply_operands(sums[i][2 * j + 1], a, right[j].z, right[j].w);
      }
    }
  }
};

// A warp owns a tile of queries and a span of candidates, which it takes a tile at a time. The
// warps of a block share their queries through the cache.
extern "C" __global__ void __launch_bounds__(32 * WARPS, 2)
    screen(Side queries, Side candidates, Bounds bounds, const float* distances, Chunk chunk,
           float error) {
  const int span = blockIdx.y * WARPS + threadIdx.x / 32;
  if (span >= bounds.spans) return;
  const int tiles = min(TILES_IN_SPAN, bounds.stride / TILE - span * TILES_IN_SPAN);
  constexpr int ROWS = 2 * FRAGMENTS, STEP = FRAGMENTS * 32;
  const uint4* left = queries.fragments(blockIdx.x, 0) + lane();
  const uint4* right = candidates.fragments(span * TILES_IN_SPAN, 0) + lane();
  Step even, odd;
  even.load(left, right);

  const int own_query = blockIdx.x * TILE + lane() / 4;  // and every eighth after it
  float slopes[ROWS], bars[ROWS];
  unsigned flags[ROWS] = {};
#pragma unroll
  for (int row = 0; row < ROWS; ++row) {
    const int query = min(own_query + 8 * row, chunk.queries - 1);
    const float square = queries.squares[query];
    const float farthest = chunk.seen ? distances[(query + 1) * chunk.k - 1] : infinity();
    slopes[row] = slope_for(square, error);
    bars[row] = query == own_query + 8 * row ? bar_for(farthest, square, error) : infinity();
  }

  for (int tile = 0; tile < tiles; ++tile) {
    const int column = span * SPAN + tile * TILE + lane() % 4 * RUN;
    float sums[FRAGMENTS][2 * FRAGMENTS][4];
    const auto bound = [&](int row, int i) -> float& {
      return sums[row / 2][i / 2][row % 2 * 2 + i % 2];
    };
#pragma unroll
    for (int i = 0; i < RUN; i += 4) {
      const float4 four = __ldg((float4*)(candidates.squares + column + i));
      const float squares[4] = {four.x, four.y, four.z, four.w};
#pragma unroll
      for (int row = 0; row < ROWS; ++row)
#pragma unroll
        for (int j = 0; j < 4; ++j) bound(row, i + j) = slopes[row] * squares[j];
    }
    // Each step is loaded while the one before it is multiplied, also across tiles.
#pragma unroll 1
    for (int step = 0; step < queries.steps; step += 2) {
      odd.load(left + (step + 1) * STEP, right + STEP);
      even.add_to(sums);
      const bool ends = step + 2 == queries.steps;
      if (!ends || tile + 1 < tiles) right += 2 * STEP;
      even.load(left + (ends ? 0 : step + 2) * STEP, right);
      odd.add_to(sums);
    }
#pragma unroll
    for (int row = 0; row < ROWS; ++row) {
      float most = bound(row, 0);
#pragma unroll
      for (int i = 1; i < RUN; ++i) most = fmaxf(most, bound(row, i));
      if (!(most > bars[row])) continue;
      flags[row] |= 1 << tile;
      float* run = bounds.row(own_query + 8 * row) + column;
#pragma unroll
      for (int i = 0; i < RUN; i += 2) *(float2*)(run + i) = {bound(row, i), bound(row, i + 1)};
    }
  }
#pragma unroll
  for (int row = 0; row < ROWS; ++row)
    bounds.flags[((own_query + 8 * row) * bounds.spans + span) * 4 + lane() % 4] = flags[row];
}

// A thread owns one pair of a query and a candidate, which may be of another chunk.
extern "C" __global__ void exclude(Bounds bounds, Chunk chunk, const int2* pairs, int count) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= count) return;
  const int column = pairs[index].y - chunk.seen;
  if (column >= 0 && column < chunk.candidates) bounds.row(pairs[index].x)[column] = -infinity();
}

__device__ inline float distance_between(const float* one, const float* other, int width) {
  float sum = 0;
  if (COMPARISON == MODULI) {  // at least the Euclidean distance, so the bar holds
    for (int column = lane(); column < PART_SIZE; column += 32) {
      const float real = one[column] - other[column];
      const float imaginary = PARTS == 2 ? one[PART_SIZE + column] - other[PART_SIZE + column] : 0;
      sum += sqrtf(real * real + imaginary * imaginary);
    }
    sum = warp_sum(sum);
    return sum * sum;
  }
#pragma unroll 4
  for (int column = lane() * 4; column < width; column += 128) {
    const float4 a = *(float4*)(one + column), b = *(float4*)(other + column);
    const float4 d = {a.x - b.x, a.y - b.y, a.z - b.z, a.w - b.w};
    if (COMPARISON == DOT) sum -= a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
    else sum += d.x * d.x + d.y * d.y + d.z * d.z + d.w * d.w;
  }
  return warp_sum(sum);
}

struct List {
  int found[MAX_K];
  float distances[MAX_K];

  // From the end, 32 entries at a time, each takes over from its predecessor or is the new one.
  __device__ void insert(int length, int candidate, float distance) {
    for (int end = length; end > 0; end -= 32) {
      const int place = end - 1 - int(lane());
      const bool changes = place >= 0 && distances[place] > distance;
      const bool shifts = changes && place > 0 && distances[place - 1] > distance;
      const int next_found = shifts ? found[place - 1] : candidate;
      const float next_distance = shifts ? distances[place - 1] : distance;
      __syncwarp();
      if (changes) found[place] = next_found, distances[place] = next_distance;
      __syncwarp();
    }
  }
};

// A lane's run of bounds.
struct Run {
  float4 fours[RUN / 4];

  // A bit for each that is above the bar.
  __device__ unsigned passing(float bar) const {
    unsigned bits = 0;
#pragma unroll
    for (int i = 0; i < RUN / 4; ++i) {
      const float4 f = fours[i];
      bits |= ((f.x > bar) | (f.y > bar) << 1 | (f.z > bar) << 2 | (f.w > bar) << 3) << 4 * i;
    }
    return bits;
  }
};

// A warp owns one query. It takes the candidates in order, so the earlier of equals stays in front.
extern "C" __global__ void select_nearest(Vectors vectors, Side queries, Side candidates,
                                          Bounds bounds, int* found, float* distances, Chunk chunk,
                                          float error) {
  __shared__ List lists[WARPS];
  const int query = own_row();
  if (query >= chunk.queries) return;
  List& list = lists[threadIdx.x / 32];
  found += query * chunk.k, distances += query * chunk.k;
  for (int i = lane(); i < chunk.k; i += 32)
    list.found[i] = found[i], list.distances[i] = chunk.seen ? distances[i] : infinity();
  __syncwarp();

  const unsigned* flags = (unsigned*)bounds.flags + query * bounds.spans;
  const float* vector = vectors.row(queries.places[query]);
  const float square = queries.squares[query];
  const int itself = chunk.skips_own ? query - chunk.seen : -1;
  float farthest = list.distances[chunk.k - 1], bar = bar_for(farthest, square, error);

  const auto take_span = [&](int span, unsigned word) {
    const int first = span * SPAN + lane() * RUN;
    const bool is_flagged = word >> (lane() % 4 * 8 + lane() / 4) & 1;
    Run run;
#pragma unroll
    for (int i = 0; i < RUN / 4; ++i)
      run.fours[i] = load4_if(is_flagged, bounds.row(query) + first + 4 * i);
    unsigned waiting = is_flagged ? run.passing(bar) : 0;
    while (const unsigned lanes = __ballot_sync(WHOLE_WARP, waiting)) {
      const int next = __ffs(lanes) - 1;
      const int column = __shfl_sync(WHOLE_WARP, first + __ffs(waiting) - 1, next);
      if (lane() == next) waiting &= waiting - 1;
      if (column == itself) continue;
      const float* other = vectors.row(candidates.places[column]);
      const float distance = distance_between(vector, other, vectors.width);
      if (distance >= farthest) continue;
      list.insert(chunk.k, chunk.seen + column, distance);
      farthest = list.distances[chunk.k - 1];
      bar = bar_for(farthest, square, error);
      waiting &= run.passing(bar);
    }
  };
  for (int start = 0; start < bounds.spans; start += 32) {
    const unsigned word = start + lane() < bounds.spans ? flags[start + lane()] : 0;
    for (unsigned spans = __ballot_sync(WHOLE_WARP, word); spans; spans &= spans - 1)
      take_span(start + __ffs(spans) - 1, __shfl_sync(WHOLE_WARP, word, __ffs(spans) - 1));
  }
  for (int i = lane(); i < chunk.k; i += 32)
    found[i] = list.found[i], distances[i] = list.distances[i];
}
