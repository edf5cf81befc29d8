// Hogwild skip-gram training: gather, scores, loss, gradients, optimizer and scatter in one pass.
// A block owns one tile at a time, and adds its changes to the float32 tables atomically.
//
// It waits for memory, not for arithmetic: without its loads and stores it is twice as fast. 16-byte
// atomics are faster here than Hopper's bulk reductions.
#include "tasks/nodes/cuda/tile.cuh"

__device__ inline void update(Tile& tile) {
  constexpr bool MEASURES = OPTIMIZER == ROW_ADAGRAD;
  tile.clip_steps();
  if (MEASURES && !ONE_CHUNK)
#pragma unroll 1
    for (int start = 0; start < WIDTH; start += CHUNK) {
      tile.gather(start);
      tile.replace_with_gradients<true>();
      __syncthreads();
    }
#pragma unroll 1
  for (int start = 0; start < WIDTH; start += CHUNK) {
    if (!ONE_CHUNK) tile.gather(start);
    tile.replace_with_gradients<MEASURES && ONE_CHUNK>();
    __syncthreads();
    if (start == 0) tile.begin_updates();
    Tile::for_own_numbers([&](int pass, unsigned row, unsigned column) {
      const bool wanted = tile.shared.rate[row] != 0 && Tile::exists(start + column);
      tile.step(wanted, pass, row, start + column, tile.gradient(row, column));
    });
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, 3)
    train_tiles(const int* tiles, int count, Rows heads, Rows tails, const bool* unscaled,
                Objective objective, float rate, double* totals, unsigned* work_counter) {
  // Blocks differ in speed, so they draw their tiles. The last draw sets `work_counter` back to 0.
  for_own_tiles(
      tiles, count, heads, tails, unscaled, objective, rate, totals,
      [&](int) { return atomicInc(work_counter, count - 1); }, [](Tile& tile) { update(tile); });
}
