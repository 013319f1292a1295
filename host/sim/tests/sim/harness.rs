//! Short ways to set up a device, launch a kernel and look at the result.

use std::ops::Deref;

use bytemuck::Pod;
use gpu_ledger_sim::{
    Device, Error, Fault, Function, Launch, Limit, Module, Options, Result, Stream,
};

/// A device with one module loaded, and all the stack that a thread can have.
pub(crate) struct Gpu {
    device: Device,
    pub(crate) module: Module,
}

impl Deref for Gpu {
    type Target = Device;

    fn deref(&self) -> &Device {
        &self.device
    }
}

pub(crate) fn line(blocks: u32, threads: u32) -> Launch {
    Launch::new([blocks, 1, 1], [threads, 1, 1])
}

impl Gpu {
    pub(crate) fn new(options: &str, ptx: &str) -> Self {
        let mut options: Options = options.parse().unwrap();
        options.capture_output = true;
        let device = Device::new(options);
        device.set_limit(Limit::Stack, 512 << 10).unwrap();
        let module = device
            .load_module(ptx)
            .unwrap_or_else(|error| panic!("{error}"));
        Self { device, module }
    }

    pub(crate) fn kernel(&self, name: &str) -> Function {
        self.function(self.module, name).unwrap()
    }

    pub(crate) fn upload<T: Pod>(&self, values: &[T]) -> u64 {
        let address = self.alloc(size_of_val(values) as u64).unwrap();
        self.write(Stream::DEFAULT, address, bytemuck::cast_slice(values))
            .unwrap();
        address
    }

    pub(crate) fn download<T: Pod>(&self, address: u64, count: usize) -> Vec<T> {
        let mut values = vec![T::zeroed(); count];
        self.read(
            Stream::DEFAULT,
            address,
            bytemuck::cast_slice_mut(&mut values),
        )
        .unwrap();
        values
    }

    /// Packs scalar arguments, each cut to its parameter's size.
    pub(crate) fn pack(&self, name: &str, arguments: &[u64]) -> Vec<u8> {
        let info = self.function_info(self.kernel(name)).unwrap();
        assert_eq!(
            arguments.len(),
            info.parameters.len(),
            "arguments of {name}"
        );
        let mut packed = Vec::new();
        for (parameter, argument) in info.parameters.iter().zip(arguments) {
            packed.resize(parameter.offset as usize, 0);
            packed.extend(&argument.to_le_bytes()[..parameter.size as usize]);
        }
        packed
    }

    /// Launches and waits.
    pub(crate) fn try_run(&self, name: &str, launch: Launch, arguments: &[u64]) -> Result<()> {
        self.launch(self.kernel(name), &launch, &self.pack(name, arguments))?;
        self.synchronize()
    }

    pub(crate) fn run(&self, name: &str, launch: Launch, arguments: &[u64]) {
        self.try_run(name, launch, arguments)
            .unwrap_or_else(|error| panic!("{error}"));
    }
}

/// The PTX that NVRTC made of a file in `tests/cuda`. `SIM_TEST_PTX` names another folder of it,
/// to run the same tests on a build with other options.
pub(crate) fn cuda_ptx(file: &str) -> String {
    let committed = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda/ptx");
    let folder = std::env::var("SIM_TEST_PTX").unwrap_or_else(|_| committed.into());
    std::fs::read_to_string(format!("{folder}/{file}.ptx")).unwrap()
}

/// The same well-mixed words on every run.
pub(crate) fn random_words(count: usize) -> Vec<u32> {
    let mix = |bits: u64| (bits ^ bits >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (1..=count as u64)
        .map(|index| (mix(mix(mix(index))) >> 32) as u32)
        .collect()
}

/// A module whose kernel `test` has one pointer parameter, already loaded into `%out`, and its
/// thread's index in `%t`. `body` starts on line 2.
pub(crate) fn module_with(globals: &str, body: &str) -> String {
    format!(
        ".version 8.0 .target sm_90 .address_size 64 {globals} \
         .visible .entry test(.param .u64 out) {{ \
         .reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %t, %r<8>; .reg .b64 %out, %d<8>; \
         ld.param.u64 %out, [out]; mov.u32 %t, %tid.x;\n{body}\n}}"
    )
}

pub(crate) fn fault_of(result: Result<()>) -> Fault {
    match result {
        Err(Error::Fault(fault)) => Fault::clone(&fault),
        other => panic!("expected a fault, got {other:?}"),
    }
}

/// The `CUresult`.
pub(crate) fn code<T>(result: Result<T>) -> u32 {
    result.err().map_or(0, |error| error.code())
}
