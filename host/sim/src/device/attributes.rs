//! The values of `cuDeviceGetAttribute`.

use super::Device;
use crate::limits::*;

/// Above every `CUdevice_attribute` of CUDA 13.5.
const ATTRIBUTE_COUNT: u32 = 162;

/// Each `CUdevice_attribute` that is not zero.
const ATTRIBUTES: &[(u32, u32)] = &[
    (1, THREADS_PER_BLOCK),
    (2, BLOCK_DIM[0]),
    (3, BLOCK_DIM[1]),
    (4, BLOCK_DIM[2]),
    (5, GRID_DIM[0]),
    (6, GRID_DIM[1]),
    (7, GRID_DIM[2]),
    (8, SHARED_BYTES),
    (9, CONST_BYTES),
    (10, WARP_SIZE),
    (11, i32::MAX as u32), // MAX_PITCH
    (12, 65_536),          // MAX_REGISTERS_PER_BLOCK
    (13, 1_000_000),       // CLOCK_RATE, in kHz
    (14, 512),             // TEXTURE_ALIGNMENT
    (15, 1),               // GPU_OVERLAP
    (16, MULTIPROCESSORS),
    (19, 1),         // CAN_MAP_HOST_MEMORY
    (31, 1),         // CONCURRENT_KERNELS
    (36, 1_000_000), // MEMORY_CLOCK_RATE, in kHz
    (37, 64),        // GLOBAL_MEMORY_BUS_WIDTH
    (38, 1 << 20),   // L2_CACHE_SIZE
    (39, THREADS_PER_MULTIPROCESSOR),
    (40, 1),  // ASYNC_ENGINE_COUNT
    (41, 1),  // UNIFIED_ADDRESSING
    (51, 32), // TEXTURE_PITCH_ALIGNMENT
    (75, COMPUTE_CAPABILITY.0),
    (76, COMPUTE_CAPABILITY.1),
    (78, 1), // STREAM_PRIORITIES_SUPPORTED
    (81, SHARED_BYTES_PER_MULTIPROCESSOR),
    (82, 65_536), // MAX_REGISTERS_PER_MULTIPROCESSOR
    (83, 1),      // MANAGED_MEMORY
    (87, 2),      // SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO
    (89, 1),      // CONCURRENT_MANAGED_ACCESS
    (91, 1),      // CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM
    (95, 1),      // COOPERATIVE_LAUNCH
    (97, SHARED_BYTES_OPT_IN),
    (99, 1), // HOST_REGISTER_SUPPORTED
    (106, BLOCKS_PER_MULTIPROCESSOR),
    (111, RESERVED_SHARED_BYTES),
    (115, 1), // MEMORY_POOLS_SUPPORTED
];

impl Device {
    /// The value of the `CUdevice_attribute` with this number, or `None` if CUDA has none.
    /// Features that the device lacks are 0.
    pub fn attribute(number: u32) -> Option<i32> {
        let value = ATTRIBUTES.iter().find(|(known, _)| *known == number);
        (1..ATTRIBUTE_COUNT)
            .contains(&number)
            .then(|| value.map_or(0, |&(_, value)| value as i32))
    }
}
