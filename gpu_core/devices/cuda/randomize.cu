// Starting values of a table. A thread owns one number.
#include "devices/cuda/random.cuh"

extern "C" __global__ void randomize(float* values, long long size, int width, int dim, float scale,
                                     Bits key) {
  const long long index = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (index < size)
    values[index] = index % width < dim ? (2 * Random(key, index).uniform() - 1) * scale : 0;
}
