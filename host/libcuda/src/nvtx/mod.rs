//! Takes NVTX ranges. Each copy of NVTX in the process loads the library that
//! `NVTX_INJECTION64_PATH` names, and lets it fill in the functions that it wants.

mod hooks;
mod payload;
mod strings;
