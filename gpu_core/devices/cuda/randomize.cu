// Starting values of a table, of float32 or of halves. A thread owns one number.
#include "devices/cuda/ptx.cuh"
#include "devices/cuda/random.cuh"

extern "C" __global__ void randomize(void* values, int halves, long long size, int width, int dim,
                                     float scale, Bits key) {
  const long long index = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= size) return;
  const float value = index % width < dim ? (2 * Random(key, index).uniform() - 1) * scale : 0;
  if (halves) ((Half*)values)[index] = pack_halves(value, 0);
  else ((float*)values)[index] = value;
}
