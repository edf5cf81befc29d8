// The skip-gram gradients of one tile, by one block.
//
// The tile's 80 rows are in shared memory as halves. One tensor-core product gives all 32x48
// scores, and two more give every row's gradient, which replaces the row. Rows wider than CHUNK are
// read twice, a chunk at a time. WIDTH, OPTIMIZER, NEGATIVE_GROUPS and HALVES, which says that the
// tables hold halves too, are fixed at compilation.
//
// Moving rows is what takes the time, and a walk on a sparse graph returns to a quarter of its
// nodes. So the first of a row's repeats takes over all their terms, and the others are left out.
#pragma once
#include "devices/cuda/matrix.cuh"
#include "engine/optimizers/optimizers.cuh"

constexpr int THREADS = 256;
constexpr int CHUNK = WIDTH > 64 ? 128 : WIDTH > 32 ? 64 : 32;
constexpr bool ONE_CHUNK = WIDTH <= CHUNK;
constexpr int OTHERS = TILE_ROWS - SIDE;  // tails and negatives
constexpr int SCORING_WARPS = SIDE / 16 * (OTHERS / 16);
constexpr unsigned LOSS_EVERY = 8;
constexpr int PADDING = 8;  // spreads a column over the memory banks

// A thread moves four numbers at a time, and always in the same column.
constexpr int THREADS_PER_ROW = CHUNK / 4;
constexpr int ROWS_PER_PASS = THREADS / THREADS_PER_ROW;
constexpr int PASSES = (TILE_ROWS + ROWS_PER_PASS - 1) / ROWS_PER_PASS;

__device__ inline auto values_of(const Rows& rows) {
  if constexpr (HALVES) return (Half*)rows.values;
  else return rows.values;
}

__device__ inline uint2 as_halves(uint2 four) { return four; }
__device__ inline uint2 as_halves(float4 four) {
  return {pack_halves(four.x, four.y), pack_halves(four.z, four.w)};
}

struct Objective {
  int dim;
  float negatives, weight_decay, clip_norm;
};

// A row's `places` are bits for itself and its repeats among the heads, tails or negatives.
struct Words {
  alignas(16) int words[TILE_WORDS];
  alignas(16) unsigned places[TILE_ROWS];

  // The heads and tails, whose repeats take longest to find, go to the warps that have no scores.
  __device__ static unsigned word_index() { return (threadIdx.x + 2 * SIDE) % THREADS; }

  // Called by all threads, each with the word of its index.
  __device__ void store(int word) {
    const unsigned index = word_index();
    if (index >= (TILE_WORDS + 31) / 32 * 32) return;
    const unsigned same = __match_any_sync(WHOLE_WARP, index < TILE_ROWS ? word : -1);
    const bool left_out = index < TILE_ROWS && (word < 0 || __ffs(same) - 1 != lane());
    if (index < TILE_ROWS) places[index] = left_out ? 0 : same;
    if (index < TILE_WORDS) words[index] = left_out ? -1 : word;
  }
};

using Terms = Half[SIDE][OTHERS + PADDING];  // between each head and each of the other rows

struct Shared {
  alignas(16) Half rows[TILE_ROWS][CHUNK + PADDING];
  alignas(16) Terms weights, score_grads;
  Words words[2];             // of this tile and the next
  int after_next[2];          // the index of a tile
  unsigned decay[TILE_ROWS];  // twice, as halves
  float rate[TILE_ROWS], squares[TILE_ROWS];
};

struct Tile {
  Shared& shared;
  const int* words;
  const unsigned* places;
  const Rows heads, tails;
  const bool* unscaled;
  const Objective objective;
  const unsigned warp = threadIdx.x / 32;

  __device__ Rows side_of(unsigned row) const { return row < TAILS ? heads : tails; }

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

  template <class Work>
  __device__ void gather(int start, Work meanwhile) {
    decltype(load4_if(true, values_of(heads))) loaded[PASSES];
    for_own_numbers([&](int pass, unsigned row, unsigned column) {
      const auto first = values_of(side_of(pass * ROWS_PER_PASS)) + start + column;
      const int at = words[row];
      loaded[pass] = load4_if(at >= 0 && exists(start + column), first + (long long)at * WIDTH);
    });
    meanwhile();
    for_own_numbers([&](int pass, unsigned row, unsigned column) {
      *(uint2*)&shared.rows[row][column] = as_halves(loaded[pass]);
    });
    __syncthreads();
  }

  __device__ void gather(int start) {
    gather(start, [] {});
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
    atomic_add4_if(wanted, values_of(rows) + at, descend(rows, at, slope, shared.rate[row]));
  }

  __device__ void begin_updates() {
    if (OPTIMIZER != ROW_ADAGRAD && !COUNTS_STEPS) return;
    const int row = threadIdx.x;
    if (row < TILE_ROWS && shared.rate[row] != 0)
      shared.rate[row] *=
          begin_update(side_of(row), words[row], shared.squares[row] / objective.dim);
    __syncthreads();
  }

  __device__ void add_scores(Product& scores) const {
#pragma unroll
    for (int column = 0; column < CHUNK; column += 16)
      scores.add(load_block<LEFT, false>(shared.rows, warp % 2 * 16, column),
                 load_block<RIGHT, true>(shared.rows, SIDE + warp / 2 * 16, column));
  }

  // Where a scoring thread's pairs of terms are.
  __device__ unsigned head_of(int pair) const { return warp % 2 * 16 + Product::row(pair); }
  __device__ unsigned other_of(int pair) const { return warp / 2 * 16 + Product::column(pair); }
  __device__ bool scores_tails() const { return warp / 2 * 16 < SIDE; }

  __device__ void store_weights() {
    constexpr unsigned GROUP = NEGATIVE_COUNT / NEGATIVE_GROUPS;
    const uint2 near = *(uint2*)&places[SIDE + other_of(0)],
                far = *(uint2*)&places[SIDE + other_of(2)];
    const unsigned partners[4] = {near.x, near.y, far.x, far.y};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      int counts[4] = {};
      for (unsigned left = places[head_of(half)]; left;) {
        const unsigned head = 31 - __clz(left), mask = words[MASKS + head];
        const unsigned group = ((1u << GROUP) - 1) << head % NEGATIVE_GROUPS * GROUP;
        left ^= 1u << head;
        if (scores_tails())
          for (int i = 0; i < 4; ++i) counts[i] += __popc(mask & partners[i]);
        else
          for (int i = 0; i < 4; ++i) counts[i] += __popc(mask) * __popc(group & partners[i]);
      }
      const float each = scores_tails() ? 1 : objective.negatives / GROUP;
      for (int i = 0; i < 4; i += 2)
        *(unsigned*)&shared.weights[head_of(half)][other_of(i)] =
            pack_halves(each * counts[i], each * counts[i + 1]);
    }
  }

  // Returns this thread's part of the loss, if it `measures`.
  __device__ float store_score_grads(const Product& scores, bool measures) {
    const float sign = scores_tails() ? -1 : 1;
    float loss = 0;
#pragma unroll
    for (int pair = 0; pair < 4; ++pair) {
      const float2 weights =
          unpack_halves(*(unsigned*)&shared.weights[head_of(pair)][other_of(pair)]);
      float score_grads[2];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const float wrongness = sign * scores.sums[2 * pair + i], own = i ? weights.y : weights.x;
        const float small = __expf(-fabsf(wrongness));
        score_grads[i] = sign * own * __fdividef(wrongness > 0 ? 1 : small, 1 + small);
        if (measures) loss += own * (fmaxf(wrongness, 0) + __logf(1 + small));
      }
      *(unsigned*)&shared.score_grads[head_of(pair)][other_of(pair)] = pack_halves(score_grads[0], score_grads[1]);
    }
    return loss;
  }

  // The terms that 16 rows have with the 16 `partners`, both counted among the tile's rows.
  __device__ static Fragment between(const Terms& terms, int rows, int partners) {
    return rows < SIDE ? load_block<LEFT, false>(terms, rows, partners - SIDE)
                       : load_block<LEFT, true>(terms, partners, rows - SIDE);
  }

  // A warp sums the magnitudes of the terms of 16 rows, as a product with ones.
  // A thread gets those of row `summed_row()`.
  __device__ static float sum_terms(const Terms& terms, int rows) {
    constexpr unsigned ONES = 0x3c003c00, MAGNITUDES = 0x7fff7fff;
    float sums[4] = {};
    const int end = rows < SIDE ? TILE_ROWS : SIDE;
    for (int partners = rows < SIDE ? SIDE : 0; partners < end; partners += 16) {
      Fragment own = between(terms, rows, partners);
      for (unsigned& part : own.part) part &= MAGNITUDES;
      multiply_16x8(sums, own, ONES, ONES);
    }
    return lane() % 2 ? sums[2] : sums[0];
  }

  __device__ static int summed_row() { return Product::row(lane() % 2); }

  // What a row needs besides its gradient. A warp does the 32 rows from `first` on.
  __device__ void describe_row(int first, int row, float rate) {
    const float low = sum_terms(shared.weights, first);
    const float high = first + 16 < TILE_ROWS ? sum_terms(shared.weights, first + 16) : 0;
    if (row >= TILE_ROWS) return;
    const float total = row < first + 16 ? low : high, decay = total * objective.weight_decay;
    shared.decay[row] = pack_halves(decay, decay);
    shared.rate[row] = total > 0 ? rate : 0;
    shared.squares[row] = 0;
  }

  // Shrinks the rate of each row whose score gradients have an L1 norm above `clip_norm`.
  __device__ void clip_steps() {
    if (warp >= TILE_ROWS / 16) return;
    const float norm = sum_terms(shared.score_grads, warp * 16), most = objective.clip_norm;
    if (lane() % 4 < 2)
      shared.rate[warp * 16 + summed_row()] *= __fdividef(most, fmaxf(norm, most));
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
            gradient.add(between(shared.score_grads, rows, partners), old[partners / 16]);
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

  // Fills `shared.score_grads` and the rows' rates. Returns this thread's part of the loss.
  __device__ float score(float rate, bool measures) {
    // The last three warps describe the rows. Two of them have no scores.
    const int first = (int(warp) - (THREADS / 32 - 3)) * 32;
    const int row = first + lane() % 4 / 2 * 16 + summed_row();
    const bool has_row = first >= 0 && row < TILE_ROWS && words[row] >= 0;
    const bool takes_full_steps = has_row && unscaled[words[row] % LR_SCALE_CLASSES];
    float lr_scale = takes_full_steps;

    Product scores;
#pragma unroll 1
    for (int start = 0; start < WIDTH; start += CHUNK) {
      gather(start, [&] {
        if (start > 0) return;
        if (has_row && !takes_full_steps) lr_scale = side_of(row).lr_scale[words[row]];
        if (warp < SCORING_WARPS) store_weights();
      });
      if (warp < SCORING_WARPS) add_scores(scores);
      if (start + CHUNK < WIDTH) __syncthreads();
    }
    if (first >= 0) describe_row(first, row, rate * lr_scale);
    return warp < SCORING_WARPS ? store_score_grads(scores, measures) : 0;
  }
};

// Scores a block's share of the tiles, and has `finish(tile)` do the rest.
// Thread 0 calls `choose(index)` once for each, and the block's tile after the next is two grids
// beyond the result.
// `totals` gathers the pairs, the loss, and the pairs that the loss was measured on.
template <class Choose, class Finish>
__device__ inline void for_own_tiles(const int* tiles, int count, const Rows& heads,
                                     const Rows& tails, const bool* unscaled,
                                     const Objective& objective, float rate, double* totals,
                                     Choose choose, Finish finish) {
  __shared__ Shared shared;
  const auto word_of = [&](int index) {
    const bool exists = Words::word_index() < TILE_WORDS && index < count;
    return exists ? __ldcs(tiles + (long long)index * TILE_WORDS + Words::word_index()) : -1;
  };
  shared.words[0].store(word_of(blockIdx.x));
  __syncthreads();

  float loss = 0;
  int pairs = 0, measured_pairs = 0;
  for (int index = blockIdx.x, next = index + gridDim.x, turn = 0; index < count; ++turn) {
    const int next_word = word_of(next), chosen = threadIdx.x == 0 ? choose(index) : 0;
    const Words& own = shared.words[turn % 2u];
    Tile tile{shared, own.words, own.places, heads, tails, unscaled, objective};
    const bool measures = turn % LOSS_EVERY == 0;
    if (threadIdx.x < SIDE) {
      const int more = __popc(own.words[MASKS + threadIdx.x]);
      pairs += more, measured_pairs += measures ? more : 0;
    }
    loss += tile.score(rate, measures);
    shared.words[(turn + 1) % 2u].store(next_word);
    if (threadIdx.x == 0) shared.after_next[turn % 2u] = chosen + 2 * gridDim.x;
    __syncthreads();
    index = next, next = shared.after_next[turn % 2u];
    finish(tile);
  }

  const float sums[3] = {warp_sum<float>(pairs), warp_sum(loss), warp_sum<float>(measured_pairs)};
  for (int i = 0; i < 3 && lane() == 0; ++i)
    if (sums[i] != 0) atomicAdd(totals + i, double(sums[i]));
}
