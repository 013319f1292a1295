// The twin of src/filter.rs.
#include "tile.cuh"

extern "C" __global__ void filter_reset(u64* scratch, u32 words) { reset_scratch(scratch, words); }

extern "C" __global__ void filter_select(const u32* __restrict__ keys, size_t length, const u32* __restrict__ rows,
                                         u32 low, u32 high, u32* __restrict__ selection, u32 capacity,
                                         u32* __restrict__ kept, u64* scratch) {
    bool rows_were_lost = *rows > length;
    length = min(length, size_t(*rows));
    Tile tile(scratch);
    int left = tile.items_left(length);
    u32 items[ITEMS];
    tile.load(keys, length, items);

    // A warp has 128 rows in each round of quads, so four rounds are counted at once, a byte each.
    static_assert(QUADS == 8);
    u32 matches = 0, counts[QUADS / 4] = {}, totals[QUADS / 4], lanes_before[QUADS / 4];
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) {
        if (low <= items[item] && items[item] <= high && item_offset(item) < left) {
            matches |= 1u << item;
            counts[item / 16] += 1u << (item / 4 % 4 * 8);
        }
    }
#pragma unroll
    for (int word = 0; word < QUADS / 4; ++word) {
        u32 inclusive = warp_inclusive_sum(counts[word]);
        totals[word] = __shfl_sync(ALL_LANES, inclusive, WARP_SIZE - 1);
        lanes_before[word] = inclusive - counts[word];
    }
    auto byte = [](const u32* words, int round) { return words[round / 4] >> (round % 4 * 8) & 0xff; };

    u32 warp_total = 0;
#pragma unroll
    for (int round = 0; round < QUADS; ++round) warp_total += byte(totals, round);
    u32 round_start = tile.sum_before(warp_total);
#pragma unroll
    for (int round = 0; round < QUADS; ++round) {
        u32 position = round_start + byte(lanes_before, round);
#pragma unroll
        for (int item = 4 * round; item < 4 * round + 4; ++item) {
            u32 is_match = matches >> item & 1;
            if (is_match && position < capacity) selection[position] = u32(tile.first_item()) + item_offset(item);
            position += is_match;
        }
        round_start += byte(totals, round);
    }
    if (tile.index == gridDim.x - 1 && threadIdx.x == BLOCK_THREADS - 1) *kept = rows_were_lost ? ~0u : round_start;
}

#define GATHER(name, T)                                                                                      \
    extern "C" __global__ void name(const T* __restrict__ column, const u32* __restrict__ selection,         \
                                    size_t capacity, const u32* __restrict__ kept, T* __restrict__ output) { \
        size_t rows = min(capacity, size_t(*kept == ~0u ? 0 : *kept));                                       \
        for (size_t index = grid_first(); index < rows; index += grid_stride()) {                            \
            output[index] = column[selection[index]];                                                        \
        }                                                                                                    \
    }

GATHER(filter_gather_u8, u8)
GATHER(filter_gather_u32, u32)
GATHER(filter_gather_u64, u64)
