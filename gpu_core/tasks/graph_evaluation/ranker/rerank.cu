// The ranker's lists. A block takes one source at a time: it counts the paths that `paths.py`
// describes in a hash table, completes the shortlist, scores it and sorts it.
//
// Shares are added as fixed-point integers, so the order of the atomic sums changes nothing.
#include "devices/cuda/warp.cuh"

constexpr double FIXED_ONE = 1ll << 40;
constexpr long long NOT_CHOSEN = -1;

struct Graph {
  const long long* offsets;
  const int* neighbors;
  const float* weights;  // null if there are none

  __device__ int degree(int node) const { return offsets[node + 1] - offsets[node]; }

  __device__ double weight(long long edge) const { return weights ? weights[edge] : 1; }

  // The weight of `count` edges that are `stride` apart. A whole warp calls it.
  __device__ double strength(long long first, int count, int stride) const {
    if (!weights) return count;
    double sum = 0;
    for (int i = lane(); i < count; i += 32) sum += weights[first + (long long)i * stride];
    return warp_sum(sum);
  }
};

struct Vectors {
  const float *heads, *tails, *scales, *biases;  // `scales` is null unless the score is a cosine
  int dim;

  // A whole warp calls it.
  __device__ float score(int head, int tail) const {
    const float *left = heads + (long long)head * dim, *right = tails + (long long)tail * dim;
    float sum = 0;
    for (int i = lane(); i < dim; i += 32) sum += left[i] * right[i];
    return warp_sum(sum) * (scales ? scales[head] * scales[tail] : 1) + biases[tail];
  }
};

struct Network {
  const float *hidden, *output;  // [signals, UNITS] and [UNITS]
  int directed, both_ways;
};

struct Rules {
  const bool* allowed;
  const signed char* sides;
  int only_new;  // the source's own edges are left out
};

struct Lists {
  const int *sources, *by_vectors;  // [count] and [count, depth]
  int* rows;                        // [count, k]
  float* scores;
  int count, depth, k;
};

// A node that the source has reached. An empty slot is all zeros.
struct Slot {
  unsigned long long allocation, three_steps;
  int node_and_one, place, common;
  float direct;

  __device__ int node() const { return node_and_one - 1; }
};
static_assert(sizeof(Slot) == SLOT_BYTES);

// A block's hash table. The other arrays have a place for each slot in use.
struct Reached {
  Slot* slots;
  long long* keys;  // distinct numbers in the order of preference, or NOT_CHOSEN
  int *costs, *slot_at, *count;
  int slot_bits;

  __device__ Slot& at(int place) const { return slots[slot_at[place]]; }

  __device__ unsigned first_slot(int node) const { return node * 2654435761u >> (32 - slot_bits); }

  __device__ unsigned after(unsigned slot) const { return (slot + 1) % (1u << slot_bits); }

  __device__ Slot& add(int node) const {
    for (unsigned slot = first_slot(node);; slot = after(slot)) {
      const int held = atomicCAS(&slots[slot].node_and_one, 0, node + 1);
      if (!held) slot_at[slots[slot].place = atomicAdd(count, 1)] = slot;
      if (!held || held == node + 1) return slots[slot];
    }
  }

  // The node's slot, or else an empty one.
  __device__ const Slot& find(int node) const {
    unsigned slot = first_slot(node);
    while (slots[slot].node_and_one && slots[slot].node() != node) slot = after(slot);
    return slots[slot];
  }

  __device__ void pass_over(int node) const {
    if (const Slot& slot = find(node); slot.node_and_one) keys[slot.place] = NOT_CHOSEN;
  }

  // The lowest bound for which the keys that reach it cost at most `budget`, found bit by bit.
  // A sum in float32 is exact for as long as it is near a budget.
  __device__ long long least_key(int end, int budget) const {
    const auto cost_from = [&](long long bound) {
      float cost = 0;
      for (int place = threadIdx.x; place < end; place += blockDim.x)
        if (keys[place] >= bound) cost += costs[place];
      return block_sum(cost);
    };
    if (cost_from(0) <= budget) return 0;
    long long too_low = 0;
    for (long long bit = 1ll << 61; bit; bit /= 2) {
      const float cost = cost_from(too_low | bit);
      if (cost == budget) return too_low | bit;
      if (cost > budget) too_low |= bit;
    }
    return too_low + 1;
  }
};

// Of equal values, the earlier node has the higher key.
__device__ inline long long key_of(float value, int node) {
  return (long long)__float_as_int(value) << 31 | (0x7fffffff - node);
}

__device__ inline void first_step(const Graph& graph, int source, const Reached& reached) {
  const long long first = graph.offsets[source];
  const int degree = graph.degree(source), stride = (degree - 1) / MOST_ARCS + 1;
  const int count = degree ? (degree - 1) / stride + 1 : 0;
  const double strength = graph.strength(first, count, stride);
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    const long long edge = first + (long long)i * stride;
    reached.add(graph.neighbors[edge]).direct = graph.weight(edge) * count / strength;
  }
  __syncthreads();
}

// The second step passes on the direct shares, and the third the allocation. A warp takes a node.
__device__ inline void step(const Graph& graph, int source, const Reached& reached, bool is_third) {
  const auto share_at = [&](const Slot& slot) {
    return is_third ? slot.allocation / FIXED_ONE : slot.direct;
  };
  const int end = *reached.count;
  for (int place = threadIdx.x; place < end; place += blockDim.x) {
    const Slot& slot = reached.at(place);
    const int degree = reached.costs[place] = graph.degree(slot.node());
    const bool passes_on = share_at(slot) > 0 && slot.node() != source;
    reached.keys[place] = passes_on ? key_of(share_at(slot) / degree, slot.node()) : NOT_CHOSEN;
  }
  const long long least = reached.least_key(end, MOST_ARCS);
  for (int place = threadIdx.x / 32; place < end; place += blockDim.x / 32) {
    if (reached.keys[place] < least) continue;
    const Slot& slot = reached.at(place);
    const long long first = graph.offsets[slot.node()];
    const int degree = reached.costs[place];
    const double passed = FIXED_ONE * share_at(slot) * (is_third ? sqrt(double(degree)) : 1);
    const double of_a_weight = passed / graph.strength(first, degree, 1);
    for (long long edge = first + lane(); edge < first + degree; edge += 32) {
      Slot& target = reached.add(graph.neighbors[edge]);
      const unsigned long long carried = ceil(of_a_weight * graph.weight(edge));
      atomicAdd(is_third ? &target.three_steps : &target.allocation, carried);
      if (!is_third) atomicAdd(&target.common, 1);
    }
  }
  __syncthreads();
}

// Fill `targets[2 * depth]` with the vectors' list, and the most promising targets that it lacks.
__device__ inline void shortlist(const Graph& edges, const Rules& rules, int source,
                                 const Reached& reached, const int* by_vectors, int depth,
                                 int* targets) {
  __shared__ int filled;
  const int end = *reached.count, side = rules.sides[source];
  for (int place = threadIdx.x; place < end; place += blockDim.x) {
    const Slot& slot = reached.at(place);
    const int node = slot.node();
    const double shares = slot.allocation + double(THREE_STEPS_PROMISE) * slot.three_steps;
    const bool may = rules.allowed[node] && node != source && (!side || rules.sides[node] == -side);
    reached.keys[place] = may ? key_of(slot.direct + shares / FIXED_ONE, node) : NOT_CHOSEN;
    reached.costs[place] = 1;
  }
  if (threadIdx.x == 0) filled = depth;
  __syncthreads();
  for (int i = threadIdx.x; i < rules.only_new * edges.degree(source); i += blockDim.x)
    reached.pass_over(edges.neighbors[edges.offsets[source] + i]);
  for (int i = threadIdx.x; i < depth; i += blockDim.x) {
    reached.pass_over(targets[i] = by_vectors[i]);
    targets[depth + i] = NO_TARGET;
  }
  __syncthreads();
  const long long least = reached.least_key(end, depth);
  for (int place = threadIdx.x; place < end; place += blockDim.x)
    if (reached.keys[place] >= least) targets[atomicAdd(&filled, 1)] = reached.at(place).node();
  __syncthreads();
}

// The signals are those of `Signals.of`. A whole warp calls it, and each lane is a hidden unit.
__device__ inline float network_score(const Graph& graph, const Graph& edges,
                                      const Vectors& vectors, const Network& network, int head,
                                      int tail, const Slot& paths) {
  static_assert(UNITS == 32);
  const float* weight = network.hidden + lane();
  float unit = 0;
  const auto add = [&](float signal) { unit += signal * *weight, weight += UNITS; };
  add(1);
  add(vectors.score(head, tail));
  add(logf(1 + paths.common));
  add(logf(FLOOR + float(paths.allocation / FIXED_ONE)));
  add(logf(FLOOR + float(paths.three_steps / FIXED_ONE)));
  add(logf(max(graph.degree(head), 1)));
  add(logf(max(graph.degree(tail), 1)));
  if (network.directed) {
    add(logf(1 + (paths.direct > 0)));
    add(logf(1 + edges.degree(head)));
    add(logf(1 + edges.degree(tail)));
  }
  if (network.both_ways) add(vectors.score(tail, head));
  return warp_sum(network.output[lane()] * fmaxf(unit, 0));
}

// `graph` is undirected, and `edges` has the edges as they were given. Each block has
// `block_bytes` of `scratch`, which begins as zeros, for a table with `room` nodes.
extern "C" __global__ void rerank(Lists lists, Graph graph, Graph edges, Vectors vectors,
                                  Network network, Rules rules, char* scratch, int block_bytes,
                                  int slot_bits, int room) {
  __shared__ int count;
  Slot* const slots = (Slot*)(scratch + (long long)blockIdx.x * block_bytes);
  long long* const keys = (long long*)(slots + (1 << slot_bits));
  int* const costs = (int*)(keys + room);
  const Reached reached{slots, keys, costs, costs + room, &count, slot_bits};
  const int width = 2 * lists.depth;
  int* const targets = costs + 2 * room;
  float* const scores = (float*)(targets + width);

  for (int list = blockIdx.x; list < lists.count; list += gridDim.x) {
    const int source = lists.sources[list];
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    first_step(graph, source, reached);
    step(graph, source, reached, false);
    step(graph, source, reached, true);
    const int* by_vectors = lists.by_vectors + list * lists.depth;
    shortlist(edges, rules, source, reached, by_vectors, lists.depth, targets);

    for (int i = threadIdx.x / 32; i < width; i += blockDim.x / 32) {
      float score = __int_as_float(0xff800000);  // minus infinity
      if (const int tail = targets[i]; tail != NO_TARGET)
        score = network_score(graph, edges, vectors, network, source, tail, reached.find(tail));
      if (lane() == 0) scores[i] = score;
    }
    __syncthreads();
    for (int i = threadIdx.x; i < width; i += blockDim.x) {
      int rank = 0;
      for (int other = 0; other < width; ++other) {
        const bool is_earlier =
            targets[other] == targets[i] ? other < i : targets[other] < targets[i];
        rank += scores[other] > scores[i] || (scores[other] == scores[i] && is_earlier);
      }
      if (rank >= lists.k) continue;
      lists.rows[list * lists.k + rank] = targets[i];
      lists.scores[list * lists.k + rank] = scores[i];
    }
    for (int place = threadIdx.x; place < count; place += blockDim.x) reached.at(place) = Slot{};
    __syncthreads();
  }
}
