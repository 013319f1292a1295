// Each kernel is correct if `fixed`, and otherwise has a bug that running blocks in order hides.
#include <cooperative_groups.h>
#include <cuda/atomic>
#include "common.cuh"

#define TWIN(name) extern "C" __global__ void name(const u32 *in, u32 *out, u32 *flags, bool fixed)
typedef cuda::atomic_ref<u32, cuda::thread_scope_device> Flag;

TWIN(adds_across_blocks) {
    if (fixed) atomicAdd(out + T, in[I]);
    else out[T] += in[I];
}

TWIN(clears_while_others_add) {
    if (!fixed && I == 0) *out = 0;
    __syncthreads();
    atomicAdd(out, 1);
}

// Every thread of every block reads the word, and then one of them changes it.
TWIN(many_readers) {
    out[I] = flags[0];
    __syncthreads();
    if (I == 1023) flags[fixed] = 1;
}

TWIN(different_values) { flags[0] = fixed ? 1 : 1 + blockIdx.x / 3; }

TWIN(neighbouring_bytes) { ((u8 *)out)[T * 4 + (fixed ? blockIdx.x : blockIdx.x % 3)] = blockIdx.x + 1; }

TWIN(block_scope) {
    if (fixed) atomicAdd_block(out + blockIdx.x, 1);
    else atomicAdd_block(out, 1);
}

// Being last in the grid is not being last to finish.
TWIN(last_by_index) {
    if (T != 0) return;
    if (fixed ? atomicAdd(flags, 1) == gridDim.x - 1 : (atomicInc(flags, 99), blockIdx.x == gridDim.x - 1)) *flags = 0;
}

// As PyTorch has it: all threads fence, and one takes the ticket.
__device__ void last_block(const u32 *in, u32 *out, u32 *flags, bool releases, bool acquires) {
    __shared__ bool is_last;
    out[1024 + I] = in[I];
    if (releases) __threadfence();
    __syncthreads();
    if (T == 0) is_last = atomicAdd(flags, 1) == gridDim.x - 1;
    __syncthreads();
    if (!is_last) return;
    if (acquires) __threadfence();
    for (u32 block = 0; block < gridDim.x; block++) out[T] += out[1024 + block * 256 + T];
    if (T == 0) *flags = 0;
}
TWIN(no_release_fence) { last_block(in, out, flags, fixed, true); }
TWIN(no_acquire_fence) { last_block(in, out, flags, true, fixed); }

TWIN(lock) {
    if (T >= 40) return;
    while (atomicCAS(flags, 0, 1) != 0) {}
    __threadfence();
    *out += in[I];
    if (fixed) __threadfence();
    else __threadfence_block();
    atomicExch(flags, 0);
}

TWIN(shared_lock) {
    __shared__ u32 locked, sum;
    if (T == 0) locked = sum = 0;
    __syncthreads();
    while (atomicCAS(&locked, 0, 1) != 0) {}
    __threadfence_block();
    sum += in[I];
    if (fixed) __threadfence_block();
    *(volatile u32 *)&locked = 0;
    __syncthreads();
    out[I] = sum;
}

// Each block waits for the one after it, so blocks take turns.
TWIN(look_back) {
    if (T != 0) return;
    u32 next = blockIdx.x + 1, sum = in[I];
    if (next < gridDim.x) {
        while (!Flag(flags[next]).load(cuda::memory_order_acquire)) {}
        sum += out[next];
    }
    out[blockIdx.x] = sum;
    if (fixed) Flag(flags[blockIdx.x]).store(1, cuda::memory_order_release);
    else Flag(flags[blockIdx.x]).store(1, cuda::memory_order_relaxed);
}

TWIN(work_list) {
    if (in[I] & 1) out[fixed ? atomicAdd(flags, 1) : (*flags)++] = I;
}

TWIN(shuffle_is_no_barrier) {
    __shared__ u32 slots[256];
    slots[T] = in[I];
    u32 other = __shfl_xor_sync(ALL, T, 1);
    if (fixed) __syncwarp();
    out[I] = slots[other];
}

TWIN(tile_barrier) {
    __shared__ u32 slots[256];
    slots[T] = in[I];
    cooperative_groups::tiled_partition<8>(cooperative_groups::this_thread_block()).sync();
    out[I] = slots[T ^ (fixed ? 7 : 15)];
}

// The flag is polled, so it is no race itself.
TWIN(volatile_flag) {
    __shared__ volatile u32 is_ready;
    __shared__ u32 value;
    if (T == 0) is_ready = value = 0;
    __syncthreads();
    if (T == 255) {
        if (!fixed) value = in[I];
        is_ready = 1;
    }
    while (!is_ready) {}
    out[I] = value;
}

TWIN(adds_to_unwritten) {
    __shared__ u32 bins[256];
    if (fixed || T != 7) bins[T] = 0;
    __syncthreads();
    atomicAdd(bins + in[I] % 256, 1);
    atomicAdd(bins + T, 1);
    __syncthreads();
    atomicAdd(out + T, bins[T]);
}

TWIN(absent_lane) {
    u32 mask = __ballot_sync(ALL, LANE < 20), sum = in[I];
    if (LANE >= 20) return;
    for (u32 distance = 16; distance; distance /= 2) {
        u32 other = __shfl_down_sync(mask, sum, distance);
        if (!fixed || LANE + distance < 20) sum += other;
    }
    if (LANE == 0) out[I] = sum;
}

TWIN(looks_ahead) {
    __shared__ u32 tile[257];
    tile[T] = in[I];
    __syncthreads();
    u32 next = ((volatile u32 *)tile)[T + 1];
    out[I] = !fixed || T < 255 ? next - tile[T] : 0;
}
