// With classics.cu, the seven kinds of kernel that the checks' cost is measured on.

extern "C" __global__ void stencil(const float *in, float *out, int side) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * side + x;
    if (x > 0 && y > 0 && x < side - 1 && y < side - 1)
        out[i] = in[i - side] + in[i - 1] + in[i + 1] + in[i + side] - 4 * in[i];
}

// Each block of 256 threads sums 256 values.
extern "C" __global__ void tree_sum(const float *values, float *sums, int) {
    __shared__ float partial[256];
    partial[threadIdx.x] = values[blockIdx.x * 256 + threadIdx.x];
    for (int half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

extern "C" __global__ void histogram(const unsigned *values, unsigned *bins, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(bins + values[i] % 256, 1);
}

// `n` is a power of two.
extern "C" __global__ void gather(const unsigned *indices, const float *table, float *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = table[indices[i] & (n - 1)];
}

extern "C" __global__ void divergent_loop(const unsigned *values, unsigned *steps, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned count = 0;
    for (unsigned x = values[i] % 1024 + 1; x != 1; count++) x = x & 1 ? 3 * x + 1 : x / 2;
    steps[i] = count;
}
