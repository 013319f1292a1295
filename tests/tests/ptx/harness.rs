//! The part of the simulator's harness that these tests use, on the driver API.

#[path = "../../../host/sim/tests/sim/harness/inputs.rs"]
mod inputs;

use std::cell::RefCell;
use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::LazyLock;

use bytemuck::Pod;
use cust::context::{CurrentContext, ResourceLimit};
use cust::error::CudaResult;
use cust::prelude::*;
use cust::sys::{cuLaunchCooperativeKernel, cuLaunchKernel, cuMemcpyDtoH_v2};
use gpu_ledger_sim::Launch;
use gpu_ledger_tests::ok;

pub(crate) use self::inputs::*;

/// Enough for the tests' recursion. A GPU sets it aside for every thread that it can run at once.
const STACK_BYTES: usize = 4096;

static CONTEXT: LazyLock<Context> = LazyLock::new(|| {
    gpu_ledger::allow_simulator();
    let context = cust::quick_init().unwrap();
    CurrentContext::set_resource_limit(ResourceLimit::StackSize, STACK_BYTES).unwrap();
    context
});

pub(crate) struct Gpu {
    module: Module,
    buffers: RefCell<Vec<DeviceBuffer<u8>>>,
}

impl Gpu {
    pub(crate) fn new(_simulator_options: &str, ptx: &str) -> Self {
        CurrentContext::set_current(&*CONTEXT).unwrap();
        let module = Module::from_ptx(ptx, &[]).unwrap_or_else(|error| panic!("{error}: {ptx}"));
        let buffers = RefCell::default();
        Self { module, buffers }
    }

    fn keep(&self, bytes: &[u8]) -> CudaResult<u64> {
        let buffer = DeviceBuffer::from_slice(bytes)?;
        let address = buffer.as_device_ptr().as_raw();
        self.buffers.borrow_mut().push(buffer);
        Ok(address)
    }

    pub(crate) fn alloc(&self, bytes: u64) -> CudaResult<u64> {
        self.keep(&vec![0xa5; bytes as usize])
    }

    pub(crate) fn upload<T: Pod>(&self, values: &[T]) -> u64 {
        self.keep(bytemuck::cast_slice(values)).unwrap()
    }

    pub(crate) fn download<T: Pod>(&self, address: u64, count: usize) -> Vec<T> {
        let mut values = vec![T::zeroed(); count];
        let bytes = size_of_val(&*values);
        // SAFETY: that is the size of `values`, for which any bytes are valid.
        ok(unsafe { cuMemcpyDtoH_v2(values.as_mut_ptr().cast(), address, bytes) });
        values
    }

    pub(crate) fn variable(&self, name: &str) -> u32 {
        let (name, mut value) = (CString::new(name).unwrap(), 0);
        let symbol = self.module.get_global::<u32>(&name).unwrap();
        symbol.copy_to(&mut value).unwrap();
        value
    }

    pub(crate) fn run(&self, name: &str, launch: Launch, arguments: &[u64]) {
        let function = self.module.get_function(name).unwrap().to_raw();
        let mut arguments = arguments.to_vec();
        let first = arguments.as_mut_ptr();
        let mut list = Vec::from_iter((0..arguments.len()).map(|n| first.wrapping_add(n).cast()));
        let ([x, y, z], [a, b, c]) = (launch.grid, launch.block);
        let (shared, stream, list) = (launch.shared_bytes, null_mut(), list.as_mut_ptr());
        // SAFETY: the tests pass the kernel's arguments, of which it reads the low bytes.
        ok(unsafe {
            if launch.cooperative {
                cuLaunchCooperativeKernel(function, x, y, z, a, b, c, shared, stream, list)
            } else {
                cuLaunchKernel(function, x, y, z, a, b, c, shared, stream, list, null_mut())
            }
        });
        CurrentContext::synchronize().unwrap();
    }
}
