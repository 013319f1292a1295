// What the twins share. They are baselines for the Rust kernels: the same algorithms, parameters and launch geometry.
// BLOCK_THREADS, TILE_ITEMS and SCRATCH_STRIDE are defined on the command line, from gpu_ledger_ptx::geometry.
#pragma once

using u8 = unsigned char;
using u32 = unsigned int;
using u64 = unsigned long long;

constexpr u32 WARP_SIZE = 32;
constexpr u32 WARPS = BLOCK_THREADS / WARP_SIZE;
constexpr u32 ALL_LANES = 0xffffffff;

__device__ __forceinline__ u32 lane_id() { return threadIdx.x % WARP_SIZE; }
__device__ __forceinline__ u32 warp_id() { return threadIdx.x / WARP_SIZE; }
__device__ __forceinline__ size_t grid_first() { return size_t(blockIdx.x) * BLOCK_THREADS + threadIdx.x; }
__device__ __forceinline__ size_t grid_stride() { return size_t(gridDim.x) * BLOCK_THREADS; }
__device__ __forceinline__ bool is_aligned(const void* pointer) { return size_t(pointer) % sizeof(uint4) == 0; }

template <typename T>
__device__ __forceinline__ T warp_sum(T value) {
#pragma unroll
    for (u32 distance = 1; distance < WARP_SIZE; distance *= 2) value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

__device__ __forceinline__ u32 warp_inclusive_sum(u32 value) {
#pragma unroll
    for (u32 distance = 1; distance < WARP_SIZE; distance *= 2) {
        u32 below = __shfl_up_sync(ALL_LANES, value, distance);
        if (lane_id() >= distance) value += below;
    }
    return value;
}
