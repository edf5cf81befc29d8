// The skip-gram gradients of one tile, by one block.
//
// The tile's 80 rows are in shared memory as halves. One tensor-core product gives all 32x48 scores,
// and two more give every row's gradient, which replaces the row. Rows wider than CHUNK are read
// twice, a chunk at a time. WIDTH, OPTIMIZER and NEGATIVE_GROUPS are fixed at compilation.
//
// Moving rows is what takes the time, and a walk on a sparse graph returns to a quarter of its nodes.
// So the first of a row's repeats takes over all their terms, and the others are left out.
#pragma once
#include "matrix.cuh"
#include "optimizers.cuh"

constexpr int THREADS = 256;
constexpr int CHUNK = WIDTH > 64 ? 128 : WIDTH > 32 ? 64 : 32;
constexpr bool ONE_CHUNK = WIDTH <= CHUNK;
constexpr int OTHERS = TILE_ROWS - SIDE;  // tails and negatives
constexpr int SCORING_WARPS = SIDE / 16 * (OTHERS / 16);
constexpr int PADDING = 8;  // spreads a column over the memory banks

// A thread moves four numbers at a time, and always in the same column.
constexpr int THREADS_PER_ROW = CHUNK / 4;
constexpr int ROWS_PER_PASS = THREADS / THREADS_PER_ROW;
constexpr int PASSES = (TILE_ROWS + ROWS_PER_PASS - 1) / ROWS_PER_PASS;

struct Objective {
  int dim;
  float negatives, weight_decay, max_pull;
};

// A row's `places` are bits for itself and its repeats among the heads, tails or negatives.
struct Words {
  alignas(16) int words[TILE_WORDS];
  alignas(16) unsigned places[TILE_ROWS];

  // Called by all threads, each with the word of its index.
  __device__ void store(int word) {
    const unsigned index = threadIdx.x;
    if (index >= (TILE_WORDS + 31) / 32 * 32) return;
    const unsigned same = __match_any_sync(WHOLE_WARP, index < TILE_ROWS ? word : -1);
    const bool left_out = index < TILE_ROWS && (word < 0 || __ffs(same) - 1 != lane());
    if (index < TILE_ROWS) places[index] = left_out ? 0 : same;
    if (index < TILE_WORDS) words[index] = left_out ? -1 : word;
  }
};

struct Shared {
  alignas(16) Half rows[TILE_ROWS][CHUNK + PADDING];
  alignas(16) Half slopes[SIDE][OTHERS + PADDING];
  Words words[2];             // of this tile and the next
  unsigned decay[TILE_ROWS];  // twice, as halves
  float rate[TILE_ROWS], squares[TILE_ROWS];
};

struct Tile {
  Shared& shared;
  const int* words;
  const unsigned* places;
  const Rows heads, tails;
  const Objective objective;
  const unsigned warp = threadIdx.x / 32;

  __device__ Rows side_of(unsigned row) const { return row < TAILS ? heads : tails; }

  // The weight of the terms between one place among the heads and the places `partners` of a row.
  __device__ float weight(unsigned head, bool is_tail, unsigned partners) const {
    constexpr unsigned GROUP = NEGATIVE_COUNT / NEGATIVE_GROUPS;
    const unsigned mask = words[MASKS + head];
    if (is_tail) return __popc(mask & partners);
    const unsigned group = ((1u << GROUP) - 1) << head % NEGATIVE_GROUPS * GROUP;
    return __popc(mask) * __popc(group & partners) * (objective.negatives / GROUP);
  }

  // Calls `visit(pass, row, column)` for this thread's numbers in a chunk. Gather and scatter have
  // the same owners, so no barrier is needed between one scatter and the next gather.
  template <class Visit>
  __device__ static void for_own_numbers(Visit visit) {
#pragma unroll
    for (int pass = 0; pass < PASSES; ++pass) {
      const unsigned row = pass * ROWS_PER_PASS + threadIdx.x / THREADS_PER_ROW;
      if (TILE_ROWS % ROWS_PER_PASS == 0 || row < TILE_ROWS)
        visit(pass, row, threadIdx.x % THREADS_PER_ROW * 4);
    }
  }

  __device__ static bool exists(unsigned column) { return WIDTH % CHUNK == 0 || column < WIDTH; }

  __device__ void gather(int start) {
    float4 loaded[PASSES];
    for_own_numbers([&](int pass, unsigned row, unsigned column) {
      const float* first = side_of(pass * ROWS_PER_PASS).values + start + column;
      const int at = words[row];
      loaded[pass] = load4_if(at >= 0 && exists(start + column), first + (long long)at * WIDTH);
    });
    for_own_numbers([&](int pass, unsigned row, unsigned column) {
      const float4 four = loaded[pass];
      *(uint2*)&shared.rows[row][column] = {pack_halves(four.x, four.y),
                                            pack_halves(four.z, four.w)};
    });
    __syncthreads();
  }

  __device__ float4 gradient(unsigned row, unsigned column) const {
    const uint2 halves = *(uint2*)&shared.rows[row][column];
    const float2 low = unpack_halves(halves.x), high = unpack_halves(halves.y);
    return {low.x, low.y, high.x, high.y};
  }

  // Moves this thread's four numbers of a row by one step of the optimizer.
  __device__ void step(bool wanted, int pass, unsigned row, unsigned column, float4 slope) const {
    if ((HAS_FIRST || HAS_SECOND) && !wanted) return;
    const long long at = (long long)words[row] * WIDTH + column;
    const Rows rows = side_of(pass * ROWS_PER_PASS);
    atomic_add4_if(wanted, rows.values + at, descend(rows, at, slope, shared.rate[row]));
  }

  __device__ void begin_updates() {
    if (OPTIMIZER != ROW_ADAGRAD && !COUNTS_STEPS) return;
    const int row = threadIdx.x;
    if (row < TILE_ROWS && shared.rate[row] != 0)
      shared.rate[row] *= begin_update(side_of(row), words[row], shared.squares[row] / objective.dim);
    __syncthreads();
  }

  __device__ void add_scores(Product& scores) const {
#pragma unroll
    for (int column = 0; column < CHUNK; column += 16)
      scores.add(load_block<LEFT, false>(shared.rows, warp % 2 * 16, column),
                 load_block<RIGHT, true>(shared.rows, SIDE + warp / 2 * 16, column));
  }

  // Returns this thread's part of the loss.
  __device__ float store_slopes(const Product& scores) {
    const bool is_tail = warp / 2 * 16 < SIDE;
    const float sign = is_tail ? -1 : 1;
    const auto other = [&](int i) { return warp / 2 * 16 + Product::column(i / 2 * 2) + i % 2; };
    float loss = 0;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int head = warp % 2 * 16 + Product::row(half);
      float weights[4] = {}, slopes[4];
      for (unsigned left = places[head]; left; left &= left - 1)
#pragma unroll
        for (int i = 0; i < 4; ++i)
          weights[i] += weight(__ffs(left) - 1, is_tail, places[SIDE + other(i)]);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float wrongness = sign * scores.sums[i / 2 * 4 + 2 * half + i % 2];
        const float small = __expf(-fabsf(wrongness));
        slopes[i] = sign * weights[i] * __fdividef(wrongness > 0 ? 1 : small, 1 + small);
        loss += weights[i] * (fmaxf(wrongness, 0) + __logf(1 + small));
        if (i % 2)
          *(unsigned*)&shared.slopes[head][other(i - 1)] = pack_halves(slopes[i - 1], slopes[i]);
      }
    }
    return loss;
  }

  // What a row needs besides its gradient.
  __device__ void describe_row(int row, float rate, float damping) {
    float total = 0;
    if (row < TAILS)
      for (unsigned left = places[row]; left; left &= left - 1)
        total += __popc(words[MASKS + __ffs(left) - 1]) * (1 + objective.negatives);
    else
#pragma unroll 4
      for (int head = 0; head < SIDE; ++head) total += weight(head, row < NEGATIVES, places[row]);
    const float decay = total * objective.weight_decay;
    shared.decay[row] = pack_halves(decay, decay);
    shared.rate[row] = total > 0 ? rate * damping : 0;
    shared.squares[row] = 0;
  }

  // The slopes that 16 rows have with the 16 `partners`, both counted among the tile's rows.
  __device__ Fragment slopes_between(int rows, int partners) const {
    return rows < SIDE ? load_block<LEFT, false>(shared.slopes, rows, partners - SIDE)
                       : load_block<LEFT, true>(shared.slopes, partners, rows - SIDE);
  }

  // Shrinks the rows' rates by their pull, a product of |slopes| with ones. A warp does 16 rows.
  __device__ void limit_pulls() {
    constexpr unsigned ONES = 0x3c003c00, MAGNITUDES = 0x7fff7fff;
    const int rows = warp * 16;
    if (rows >= TILE_ROWS) return;
    float pulls[4] = {};
    const int end = rows < SIDE ? TILE_ROWS : SIDE;
    for (int partners = rows < SIDE ? SIDE : 0; partners < end; partners += 16) {
      Fragment slopes = slopes_between(rows, partners);
      for (unsigned& part : slopes.part) part &= MAGNITUDES;
      multiply_16x8(pulls, slopes, ONES, ONES);
    }
    if (lane() % 4 >= 2) return;
    const int row = rows + Product::row(lane() % 2);
    const float pull = lane() % 2 ? pulls[2] : pulls[0];
    shared.rate[row] *= __fdividef(objective.max_pull, fmaxf(pull, objective.max_pull));
  }

  // A warp owns 16 columns of all rows, so it can overwrite them once it has loaded them.
  template <bool MEASURE>
  __device__ void replace_with_gradients() {
    if (CHUNK / 16 == THREADS / 32 || warp < CHUNK / 16) {
      Fragment old[TILE_ROWS / 16];
#pragma unroll
      for (int block = 0; block < TILE_ROWS / 16; ++block)
        old[block] = load_block<RIGHT, false>(shared.rows, block * 16, warp * 16);
      __syncwarp();
#pragma unroll
      for (int rows = 0; rows < TILE_ROWS; rows += 16) {
        Product gradient;
        gradient.add(diagonal(shared.decay + rows), old[rows / 16]);
#pragma unroll
        for (int partners = 0; partners < TILE_ROWS; partners += 16)
          if ((rows < SIDE) != (partners < SIDE))
            gradient.add(slopes_between(rows, partners), old[partners / 16]);
#pragma unroll
        for (int pair = 0; pair < 4; ++pair) {
          const int row = rows + Product::row(pair);
          const float x = gradient.sums[2 * pair], y = gradient.sums[2 * pair + 1];
          *(unsigned*)&shared.rows[row][warp * 16 + Product::column(pair)] = pack_halves(x, y);
          if (MEASURE) {
            float squares = x * x + y * y;
            squares += __shfl_xor_sync(WHOLE_WARP, squares, 1);
            squares += __shfl_xor_sync(WHOLE_WARP, squares, 2);
            if (lane() % 4 == 0) atomicAdd(&shared.squares[row], squares);
          }
        }
      }
    }
  }

  // Fills `shared.slopes` and the rows' rates. Returns this thread's part of the loss.
  __device__ float score(float rate) {
    // The last three warps describe the rows. The two with no scores get the costlier ones.
    const int row = threadIdx.x - (THREADS - 96);
    const bool describes = row >= 0 && row < TILE_ROWS;
    const float damping = describes && words[row] >= 0 ? side_of(row).damping[words[row]] : 0;

    Product scores;
    for (int start = 0; start < WIDTH; start += CHUNK) {
      gather(start);
      if (warp < SCORING_WARPS) add_scores(scores);
      if (start + CHUNK < WIDTH) __syncthreads();
    }
    if (describes) describe_row(row, rate, damping);
    return warp < SCORING_WARPS ? store_slopes(scores) : 0;
  }
};

// Scores a block's share of the tiles, and has `finish(tile)` do the rest.
// `totals` gathers the pairs, the loss, and the pairs that the loss was measured on.
template <class Finish>
__device__ inline void for_own_tiles(const int* tiles, int count, const Rows& heads,
                                     const Rows& tails, const Objective& objective, float rate,
                                     double* totals, Finish finish) {
  __shared__ Shared shared;
  const auto word_of = [&](int index) {
    const bool exists = threadIdx.x < TILE_WORDS && index < count;
    return exists ? __ldcs(tiles + (long long)index * TILE_WORDS + threadIdx.x) : -1;
  };
  shared.words[0].store(word_of(blockIdx.x));
  __syncthreads();

  float loss = 0;
  int pairs = 0;
  for (int index = blockIdx.x, turn = 0; index < count; index += gridDim.x, turn ^= 1) {
    const int next_word = word_of(index + gridDim.x);
    Tile tile{shared, shared.words[turn].words, shared.words[turn].places, heads, tails, objective};
    if (threadIdx.x < SIDE) pairs += __popc(tile.words[MASKS + threadIdx.x]);
    loss += tile.score(rate);
    shared.words[turn ^ 1].store(next_word);
    __syncthreads();
    finish(tile);
  }

  loss = warp_sum(loss);
  if (lane() == 0) atomicAdd(totals + 1, (double)loss);
  if (threadIdx.x < SIDE) {
    const double block_pairs = warp_sum(pairs);
    if (lane() == 0) atomicAdd(totals, block_pairs), atomicAdd(totals + 2, block_pairs);
  }
}
