// The update rules. OPTIMIZER selects one when the kernel is compiled.
// State is read and written without locks: of two updates at once, it may remember only one.
#pragma once
#include "devices/cuda/ptx.cuh"

// A table's values and state. What the optimizer lacks is null.
struct Rows {
  float *values, *first, *second, *scalar;
  const float* lr_scale;
};

constexpr bool HAS_FIRST = OPTIMIZER == MOMENTUM || OPTIMIZER == ADAM;
constexpr bool COUNTS_STEPS = OPTIMIZER == RMSPROP || OPTIMIZER == ADAM;
constexpr bool HAS_SECOND = OPTIMIZER == ADAGRAD || COUNTS_STEPS;

// Call once for each update of a row. Returns a factor on its rate. Only row-wise Adagrad reads
// `mean_square`, the mean of the squared gradient.
__device__ inline float begin_update(const Rows& rows, int row, float mean_square) {
  if (OPTIMIZER == ROW_ADAGRAD)
    return 1 / (sqrtf(atomicAdd(rows.scalar + row, mean_square) + mean_square) + EPSILON);
  if (!COUNTS_STEPS) return 1;
  const float steps = __ldcg(rows.scalar + row) + 1;
  rows.scalar[row] = steps;
  const float correction = sqrtf(1 - powf(SECOND_DECAY, steps));
  return HAS_FIRST ? correction / (1 - powf(FIRST_DECAY, steps)) : correction;
}

__device__ inline float change_of(float gradient, float& first, float& second, float rate) {
  float direction = gradient;
  if (HAS_FIRST) direction = first = FIRST_DECAY * first + (1 - FIRST_DECAY) * gradient;
  if (OPTIMIZER == ADAGRAD) second += gradient * gradient;
  if (COUNTS_STEPS) second = SECOND_DECAY * second + (1 - SECOND_DECAY) * gradient * gradient;
  return -rate * (HAS_SECOND ? __fdividef(direction, sqrtf(second) + EPSILON) : direction);
}

// Advances the state of one number, and returns what to add to its value.
__device__ inline float descend(const Rows& rows, long long at, float gradient, float rate) {
  float first = HAS_FIRST ? __ldcg(rows.first + at) : 0;
  float second = HAS_SECOND ? __ldcg(rows.second + at) : 0;
  const float change = change_of(gradient, first, second, rate);
  if (HAS_FIRST) rows.first[at] = first;
  if (HAS_SECOND) rows.second[at] = second;
  return change;
}

// The same for the four numbers from `at` on.
__device__ inline float4 descend(const Rows& rows, long long at, float4 gradient, float rate) {
  float4 first = {}, second = {};
  if (HAS_FIRST) first = __ldcg((float4*)(rows.first + at));
  if (HAS_SECOND) second = __ldcg((float4*)(rows.second + at));
  const float4 change = {change_of(gradient.x, first.x, second.x, rate),
                         change_of(gradient.y, first.y, second.y, rate),
                         change_of(gradient.z, first.z, second.z, rate),
                         change_of(gradient.w, first.w, second.w, rate)};
  if (HAS_FIRST) *(float4*)(rows.first + at) = first;
  if (HAS_SECOND) *(float4*)(rows.second + at) = second;
  return change;
}
