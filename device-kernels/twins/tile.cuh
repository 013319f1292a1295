// The twin of src/tile.rs: a running sum across blocks by decoupled look-back.
#pragma once
#include "common.cuh"

constexpr int ITEMS = TILE_ITEMS / BLOCK_THREADS;
constexpr int QUADS = ITEMS / 4;
constexpr int QUAD_STRIDE = 4 * WARP_SIZE;

enum : u32 { PENDING, OWN_TOTAL, RUNNING_TOTAL };

__device__ __forceinline__ int item_offset(int index) { return index / 4 * QUAD_STRIDE + index % 4; }

// As CUB has them. `volatile` would order these across the whole system, which costs more.
__device__ __forceinline__ u64 load_state(const u64* address) {
    u64 state;
    asm volatile("ld.relaxed.gpu.u64 %0, [%1];" : "=l"(state) : "l"(address) : "memory");
    return state;
}

__device__ __forceinline__ void store_state(u64* address, u32 kind, u32 sum) {
    asm volatile("st.relaxed.gpu.u64 [%0], %1;" : : "l"(address), "l"(u64(kind) << 32 | sum) : "memory");
}

__device__ __forceinline__ void reset_scratch(u64* scratch, u32 words) {
    for (size_t index = grid_first(); index < words / SCRATCH_STRIDE; index += grid_stride()) {
        scratch[index * SCRATCH_STRIDE] = 0;
    }
}

struct Tile {
    u32 index;
    u64* states;

    __device__ __forceinline__ explicit Tile(u64* scratch) : states(scratch + SCRATCH_STRIDE) {
        __shared__ u32 ticket;
        if (threadIdx.x == 0) ticket = atomicAdd(reinterpret_cast<u32*>(scratch), 1);
        __syncthreads();
        index = ticket;
    }

    __device__ __forceinline__ u64* state_of(u32 tile) const { return states + size_t(tile) * SCRATCH_STRIDE; }
    __device__ __forceinline__ size_t start() const { return size_t(index) * TILE_ITEMS; }
    __device__ __forceinline__ u32 within() const { return warp_id() * QUADS * QUAD_STRIDE + lane_id() * 4; }
    __device__ __forceinline__ size_t first_item() const { return start() + within(); }
    __device__ __forceinline__ bool is_full(size_t length) const { return start() + TILE_ITEMS <= length; }

    __device__ __forceinline__ int items_left(size_t length) const {
        return int(min(length - min(length, start()), size_t(TILE_ITEMS))) - int(within());
    }

    __device__ __forceinline__ void load(const u32* __restrict__ values, size_t length, u32 (&items)[ITEMS]) const {
        const u32* mine = values + first_item();
        if (is_full(length) && is_aligned(values)) {
#pragma unroll
            for (int quad = 0; quad < QUADS; ++quad) {
                uint4 loaded = *reinterpret_cast<const uint4*>(mine + quad * QUAD_STRIDE);
                items[4 * quad] = loaded.x;
                items[4 * quad + 1] = loaded.y;
                items[4 * quad + 2] = loaded.z;
                items[4 * quad + 3] = loaded.w;
            }
        } else {
            int left = items_left(length);
#pragma unroll
            for (int item = 0; item < ITEMS; ++item) items[item] = item_offset(item) < left ? mine[item_offset(item)] : 0;
        }
    }

    __device__ __forceinline__ u32 look_back(u32 total) const {
        if (lane_id() == 0) store_state(state_of(index), OWN_TOTAL, total);
        u32 before = 0;
        for (int watched = int(index) - 1 - int(lane_id());; watched -= WARP_SIZE) {
            u64 state;
            do {
                state = watched >= 0 ? load_state(state_of(watched)) : u64(RUNNING_TOTAL) << 32;
            } while (__any_sync(ALL_LANES, u32(state >> 32) == PENDING));
            u32 complete = __ballot_sync(ALL_LANES, u32(state >> 32) == RUNNING_TOTAL);
            before += warp_sum(lane_id() <= u32(__ffs(complete) - 1) ? u32(state) : 0);
            if (complete != 0) break;
        }
        if (lane_id() == 0) store_state(state_of(index), RUNNING_TOTAL, before + total);
        return before;
    }

    __device__ __forceinline__ u32 sum_before(u32 warp_total) const {
        __shared__ u32 slots[WARPS];
        if (lane_id() == 0) slots[warp_id()] = warp_total;
        __syncthreads();
        if (warp_id() == 0) {
            u32 own = lane_id() < WARPS ? slots[lane_id()] : 0;
            u32 inclusive = warp_inclusive_sum(own);
            u32 before = look_back(__shfl_sync(ALL_LANES, inclusive, WARP_SIZE - 1));
            if (lane_id() < WARPS) slots[lane_id()] = before + inclusive - own;
        }
        __syncthreads();
        return slots[warp_id()];
    }
};
