// From samples to queries, and from the queries' gradients back to the samples' rows, with dropout
// and N3. A block owns a sample, and a thread one number of each part at a time.
// `make_query` and `query_gradients` are generated from the model's formula.
#include "engine/contrastive/cuda/score_batch.cuh"
#include "devices/cuda/random.cuh"
#include "devices/cuda/warp.cuh"

constexpr int PART = DIM / PARTS;

struct Tables {
  const int4* samples;
  const float *heads, *tails, *relations;
  const int* batches_done;  // since the one whose key is given
};

struct Sample {
  const float *head, *relation, *tail;
  float inverted;

  __device__ Sample(const Tables& tables) {
    const int4 sample = tables.samples[blockIdx.x];
    head = tables.heads + (long long)sample.x * WIDTH;
    relation = tables.relations + (long long)sample.y * RELATION_WIDTH;
    tail = tables.tails + (long long)sample.z * WIDTH;
    inverted = sample.w;
  }
};

template <int COUNT>
struct Parts {
  float of[COUNT] = {};

  __device__ Parts() {}
  __device__ Parts(const float* row, int place) {
    for (int part = 0; part < COUNT; ++part) of[part] = row[part * PART + place];
  }
  __device__ void store(float* row, int place) const {
    for (int part = 0; part < COUNT; ++part) row[part * PART + place] = of[part];
  }
  // Adds the gradient of the weighted, cubed modulus of `own`, and returns that penalty.
  __device__ float add_n3(const Parts& own, float weight) {
    float square = 0;
    for (float number : own.of) square += number * number;
    const float factor = weight * sqrtf(square);
    for (int part = 0; part < COUNT; ++part) of[part] += 3 * factor * own.of[part];
    return factor * square;
  }
};

// The factor that dropout puts on the query number `at`.
__device__ inline float kept(long long at, float dropout, Bits key) {
  if (dropout == 0) return 1;
  return Random(~key, at).uniform() < dropout ? 0 : 1 / (1 - dropout);
}

extern "C" __global__ void make_queries(Tables tables, ScoreBatch entity, ScoreBatch relation,
                                        float dropout, Bits key) {
  const Sample sample(tables);
  key += *tables.batches_done;
  const long long start = (long long)blockIdx.x * WIDTH;
  const long long relation_start = (long long)blockIdx.x * RELATION_WIDTH;
  float squares = 0;
  for (int place = threadIdx.x; place < PART; place += blockDim.x) {
    const Parts<PARTS> head(sample.head, place);
    const Parts<RELATION_PARTS> link(sample.relation, place);
    Parts<PARTS> query, unused;
    make_query(head.of, link.of, sample.inverted, query.of);
    for (int part = 0; part < PARTS; ++part) {
      const long long at = start + part * PART + place;
      const Operand16 operand = entity.queries[at] =
          narrow(query.of[part] * kept(at, dropout, key));
      squares += widen(operand) * widen(operand);
    }
    if (PREDICTS_RELATIONS) {
      // The score is linear in the relation, so its gradient there is what relations are scored by.
      const Parts<PARTS> tail(sample.tail, place);
      Parts<RELATION_PARTS> wanted;
      query_gradients(head.of, link.of, sample.inverted, tail.of, unused.of, wanted.of);
      for (int part = 0; part < RELATION_PARTS; ++part)
        relation.queries[relation_start + part * PART + place] = narrow(wanted.of[part]);
    }
  }
  if (COMPARISON == EUCLIDEAN) {
    squares = block_sum(squares);
    if (threadIdx.x == 0)
      entity.query_squares[blockIdx.x] = squares, entity.queries[start + DIM] = narrow(1);
  }
}

extern "C" __global__ void backward_samples(Tables tables, ScoreBatch entity, ScoreBatch relation,
                                         float dropout, Bits key, int queries, float n3,
                                         float relation_n3, double* loss) {
  const Sample sample(tables);
  key += *tables.batches_done;
  const long long index = blockIdx.x, start = index * WIDTH;
  const long long right = index / queries * entity.width + entity.labels[index];
  const long long candidates = gridDim.x / queries * entity.width;
  float* for_head = entity.gradients + (candidates + index) * WIDTH;
  const long long for_tail =
      (candidates + gridDim.x - entity.claims[entity.occurrences[right]]) * WIDTH;
  float* for_link = relation.gradients + (relation.width + index) * RELATION_WIDTH;
  const float grad_sum = COMPARISON == EUCLIDEAN ? entity.query_gradients[start + DIM] : 0;
  const bool moves_tail = PREDICTS_RELATIONS || n3 > 0;

  float penalty = 0;
  for (int place = threadIdx.x; place < PART; place += blockDim.x) {
    const Parts<PARTS> head(sample.head, place);
    const Parts<PARTS> tail = moves_tail ? Parts<PARTS>(sample.tail, place) : Parts<PARTS>();
    const Parts<RELATION_PARTS> link(sample.relation, place);
    Parts<PARTS> query_grads(entity.query_gradients + start, place), head_gradient, tail_gradient;
    Parts<RELATION_PARTS> link_gradient, unused;
    for (int part = 0; part < PARTS; ++part) {
      const long long at = start + part * PART + place;
      if (COMPARISON == EUCLIDEAN) query_grads.of[part] -= grad_sum * widen(entity.queries[at]);
      query_grads.of[part] *= kept(at, dropout, key);
    }
    query_gradients(head.of, link.of, sample.inverted, query_grads.of, head_gradient.of,
                    link_gradient.of);
    if (PREDICTS_RELATIONS) {
      // That term's gradient acts as one more relation between the head and the tail.
      const Parts<RELATION_PARTS> blend(relation.query_gradients + index * RELATION_WIDTH, place);
      Parts<PARTS> more;
      query_gradients(head.of, blend.of, sample.inverted, tail.of, more.of, unused.of);
      make_query(head.of, blend.of, sample.inverted, tail_gradient.of);
      for (int part = 0; part < PARTS; ++part) head_gradient.of[part] += more.of[part];
    }
    penalty += head_gradient.add_n3(head, n3) + tail_gradient.add_n3(tail, n3) +
               link_gradient.add_n3(link, relation_n3);
    head_gradient.store(for_head, place);
    link_gradient.store(for_link, place);
    for (int part = 0; part < PARTS && moves_tail; ++part) {
      const long long at = for_tail + part * PART + place;
      if (entity.exact_sums)
        add_exactly(entity, at, tail_gradient.of[part]);
      else
        atomicAdd(entity.gradients + at, tail_gradient.of[part]);
    }
  }
  if (COMPARISON == EUCLIDEAN && threadIdx.x == 0) for_head[DIM] = 0;
  if (n3 > 0) {
    penalty = block_sum(penalty);
    if (threadIdx.x == 0) atomicAdd(loss, (double)penalty);
  }
}
