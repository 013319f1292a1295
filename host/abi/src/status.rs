//! The driver's result codes: those of CUDA 11.4, which are the ones that `cust` can hold.

#![allow(missing_docs, reason = "the names are those of cuda.h")]

use std::ffi::CStr;

use crate::types::Status;

macro_rules! codes {
    ($($code:literal $name:ident $meaning:literal,)+) => {
        pub const SUCCESS: Status = 0;
        $(pub const $name: Status = $code;)+

        /// The name and the meaning of a code that `cust` knows.
        pub fn text(status: Status) -> Option<(&'static CStr, &'static CStr)> {
            match status {
                SUCCESS => Some((c"CUDA_SUCCESS", c"no error")),
                $($name => {
                    let name = concat!("CUDA_ERROR_", stringify!($name), "\0");
                    Some((CStr::from_bytes_with_nul(name.as_bytes()).ok()?, $meaning))
                })+
                _ => None,
            }
        }
    };
}

codes! {
    1 INVALID_VALUE c"an argument is out of range",
    2 OUT_OF_MEMORY c"out of memory",
    3 NOT_INITIALIZED c"cuInit has not succeeded",
    4 DEINITIALIZED c"the driver is shutting down",
    5 PROFILER_DISABLED c"the profiler is disabled",
    6 PROFILER_NOT_INITIALIZED c"the profiler is not initialized",
    7 PROFILER_ALREADY_STARTED c"the profiler is already started",
    8 PROFILER_ALREADY_STOPPED c"the profiler is already stopped",
    34 STUB_LIBRARY c"the library is the toolkit's link stub, not a driver",
    100 NO_DEVICE c"there is no CUDA device",
    101 INVALID_DEVICE c"there is no device with that ordinal",
    102 DEVICE_NOT_LICENSED c"the device has no valid licence",
    200 INVALID_IMAGE c"the module image is not valid",
    201 INVALID_CONTEXT c"this thread has no valid context",
    202 CONTEXT_ALREADY_CURRENT c"the context is already current",
    205 MAP_FAILED c"mapping failed",
    206 UNMAP_FAILED c"unmapping failed",
    207 ARRAY_IS_MAPPED c"the array is mapped",
    208 ALREADY_MAPPED c"the resource is already mapped",
    209 NO_BINARY_FOR_GPU c"the module has no code for this device",
    210 ALREADY_ACQUIRED c"the resource is already acquired",
    211 NOT_MAPPED c"the resource is not mapped",
    212 NOT_MAPPED_AS_ARRAY c"the resource is not mapped as an array",
    213 NOT_MAPPED_AS_POINTER c"the resource is not mapped as a pointer",
    214 ECC_UNCORRECTABLE c"device memory has an uncorrectable error",
    215 UNSUPPORTED_LIMIT c"the device does not have that limit",
    216 CONTEXT_ALREADY_IN_USE c"another thread holds the context",
    217 PEER_ACCESS_UNSUPPORTED c"these devices cannot reach each other",
    218 INVALID_PTX c"the PTX does not compile",
    219 INVALID_GRAPHICS_CONTEXT c"the graphics context is not valid",
    220 NVLINK_UNCORRECTABLE c"an NVLink has an uncorrectable error",
    221 JIT_COMPILER_NOT_FOUND c"the PTX compiler library is missing",
    222 UNSUPPORTED_PTX_VERSION c"the PTX is newer than the driver",
    223 JIT_COMPILATION_DISABLED c"compiling PTX is disabled",
    224 UNSUPPORTED_EXEC_AFFINITY c"the device does not have that execution affinity",
    300 INVALID_SOURCE c"the kernel source is not valid",
    301 FILE_NOT_FOUND c"the file does not exist",
    302 SHARED_OBJECT_SYMBOL_NOT_FOUND c"a shared library lacks a symbol",
    303 SHARED_OBJECT_INIT_FAILED c"a shared library failed to start",
    304 OPERATING_SYSTEM c"a system call failed",
    400 INVALID_HANDLE c"a handle is not valid",
    401 ILLEGAL_STATE c"a resource is in the wrong state",
    500 NOT_FOUND c"there is no symbol of that name",
    600 NOT_READY c"the work has not finished",
    700 ILLEGAL_ADDRESS c"a kernel used an illegal address",
    701 LAUNCH_OUT_OF_RESOURCES c"the launch needs more resources than the device has",
    702 LAUNCH_TIMEOUT c"a kernel ran for too long",
    703 LAUNCH_INCOMPATIBLE_TEXTURING c"the launch mixes texturing modes",
    704 PEER_ACCESS_ALREADY_ENABLED c"peer access is already enabled",
    705 PEER_ACCESS_NOT_ENABLED c"peer access is not enabled",
    708 PRIMARY_CONTEXT_ACTIVE c"the primary context is already active",
    709 CONTEXT_IS_DESTROYED c"the context is destroyed",
    710 ASSERT c"an assertion failed in a kernel",
    711 TOO_MANY_PEERS c"there are too many peers",
    712 HOST_MEMORY_ALREADY_REGISTERED c"the host memory is already registered",
    713 HOST_MEMORY_NOT_REGISTERED c"the host memory is not registered",
    714 HARDWARE_STACK_ERROR c"a kernel overran its stack",
    715 ILLEGAL_INSTRUCTION c"a kernel ran an illegal instruction",
    716 MISALIGNED_ADDRESS c"a kernel used a misaligned address",
    717 INVALID_ADDRESS_SPACE c"a kernel used the wrong address space",
    718 INVALID_PC c"a kernel jumped to an illegal address",
    719 LAUNCH_FAILED c"a kernel failed",
    720 COOPERATIVE_LAUNCH_TOO_LARGE c"a cooperative launch has too many blocks",
    800 NOT_PERMITTED c"the call is not permitted",
    801 NOT_SUPPORTED c"the call is not supported",
    802 SYSTEM_NOT_READY c"the system is not ready for CUDA work",
    803 SYSTEM_DRIVER_MISMATCH c"the kernel module and the driver library have different versions",
    804 COMPAT_NOT_SUPPORTED_ON_DEVICE c"the device does not allow forward compatibility",
    805 MPS_CONNECTION_FAILED c"the MPS server cannot be reached",
    806 MPS_RPC_FAILURE c"a call to the MPS server failed",
    807 MPS_SERVER_NOT_READY c"the MPS server is not ready",
    808 MPS_MAX_CLIENTS_REACHED c"the MPS server has too many clients",
    809 MPS_MAX_CONNECTIONS_REACHED c"the MPS server has too many connections",
    900 STREAM_CAPTURE_UNSUPPORTED c"the call cannot be captured",
    901 STREAM_CAPTURE_INVALIDATED c"an earlier error spoiled the capture",
    902 STREAM_CAPTURE_MERGE c"the call would merge two captures",
    903 STREAM_CAPTURE_UNMATCHED c"the capture began on another stream",
    904 STREAM_CAPTURE_UNJOINED c"the capture has a fork that was not joined",
    905 STREAM_CAPTURE_ISOLATION c"the call would depend on work outside the capture",
    906 STREAM_CAPTURE_IMPLICIT c"the default stream would depend on a capture",
    907 CAPTURED_EVENT c"the event was recorded in a capture",
    908 STREAM_CAPTURE_WRONG_THREAD c"the capture began on another thread",
    909 TIMEOUT c"the wait timed out",
    910 GRAPH_EXEC_UPDATE_FAILURE c"the graph cannot be updated in that way",
    911 EXTERNAL_DEVICE c"a device outside CUDA failed",
    999 UNKNOWN c"an unknown error",
}

/// Whether the code leaves the context unusable, so that later work does not run.
pub fn is_device_fault(status: Status) -> bool {
    // These are newer than `cust`, and so not in the table.
    const CONTAINED: Status = 226;
    const TENSOR_MEMORY_LEAK: Status = 721;
    const MPS_CLIENT_TERMINATED: Status = 810;
    matches!(
        status,
        CONTAINED | TENSOR_MEMORY_LEAK | MPS_CLIENT_TERMINATED
    ) || matches!(
        status,
        ECC_UNCORRECTABLE
            | NVLINK_UNCORRECTABLE
            | ILLEGAL_ADDRESS
            | LAUNCH_TIMEOUT
            | ASSERT
            | HARDWARE_STACK_ERROR..=LAUNCH_FAILED | EXTERNAL_DEVICE | UNKNOWN
    )
}
