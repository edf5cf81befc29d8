// Draws a batch: its samples, its candidates and their logQ corrections. A thread owns one place in
// each of these lists.
#include "tasks/knowledge/cuda/score_batch.cuh"
#include "devices/cuda/random.cuh"

struct Block {
  const int* triples;
  const long long* buckets;
  const float* frequency;
  const bool* is_entity;
  int* samples;
  const int* batches_done;  // since the one that the arguments describe
  int relations, reciprocal, partitions, slot_rows, sampled;
};

// A permutation of [0, size): a Feistel network, repeated until it lands in range.
__device__ inline long long shuffle(long long position, long long size, Bits key) {
  int half = 1;
  while (1ll << 2 * half < size) ++half;
  const long long mask = (1ll << half) - 1;
  do {
    long long left = position >> half, right = position & mask;
    for (int round = 0; round < 4; ++round) {
      const long long mixed = left ^ (Random(key + round, right).next() & mask);
      left = right, right = mixed;
    }
    position = left << half | right;
  } while (position >= size);
  return position;
}

__device__ inline int4 sample_at(const Block& block, long long position) {
  int low = 0;
  for (int step = MAX_BUCKETS / 2; step; step /= 2)
    if (block.buckets[(low + step - 1) * BUCKET_WORDS] <= position) low += step;
  const long long* bucket = block.buckets + low * BUCKET_WORDS;
  const int* triple =
      block.triples + 3 * (bucket[1] + position - (low ? bucket[-BUCKET_WORDS] : 0));
  const int backward = bucket[4];
  return {int(bucket[2]) + triple[2 * backward],
          triple[1] + (backward && block.reciprocal ? block.relations : 0),
          int(bucket[3]) + triple[2 - 2 * backward], backward && !block.reciprocal};
}

__device__ inline void occur(const ScoreBatch& batch, int occurrence, int total, int row) {
  batch.occurrences[occurrence] = row;
  if (row >= 0) atomicMax(batch.claims + row, total - occurrence);
}

extern "C" __global__ void draw(Block block, ScoreBatch entity, ScoreBatch relation, int chunks,
                                int queries, long long first, long long block_size, Bits order_key,
                                Bits key, int one_partition) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  const int size = chunks * queries, candidates = chunks * entity.width;
  first += (long long)*block.batches_done * size, key += *block.batches_done;
  const auto sample_of = [&](int number) {
    return sample_at(block, shuffle((first + number) % block_size, block_size, order_key));
  };

  if (index < size) {
    const int4 sample = ((int4*)block.samples)[index] = sample_of(index);
    entity.labels[index] = block.sampled ? index % queries : sample.z;
    const int source = sample.x + (one_partition ? 0 : block.slot_rows);
    occur(entity, candidates + index, candidates + size, source);
    occur(relation, relation.width + index, relation.width + size, sample.y);
    if (relation.width) relation.labels[index] = sample.y;
  }
  if (index < relation.width) {
    const bool exists = index < block.relations * (1 + block.reciprocal);
    relation.biases[index] = exists ? 0 : minus_infinity();
    occur(relation, index, relation.width + size, exists ? index : -1);
  }
  if (index < candidates) {
    const int place = index % entity.width;
    const int row = !block.sampled    ? index
                    : place < queries ? sample_of(index / entity.width * queries + place).z
                                      : Random(key, index).below(block.slot_rows);
    const bool exists = row < block.slot_rows && block.is_entity[row];
    const float frequency = exists ? block.frequency[row] : 0;
    // How often an entity is expected among a chunk's candidates, over all blocks.
    const float drawn = float(entity.width - queries) / block.slot_rows / block.partitions;
    const float expected = block.sampled ? queries * frequency + drawn : 1.f / block.partitions;
    entity.biases[index] = exists ? -logf(expected) : minus_infinity();
    occur(entity, index, candidates + size, exists ? row : -1);
  }
}

extern "C" __global__ void count_batch(int* batches_done) { ++*batches_done; }
