//! Runs one module's kernels straight on the simulator, with its checks for races and uninitialised reads on.

#![allow(dead_code, reason = "each test program uses a part")]

use std::marker::PhantomData;

use bytemuck::Pod;
use gpu_ledger_sim::{Device, Launch, Module, Options, Stream};

pub(crate) struct Rig {
    pub(crate) device: Device,
    module: Module,
}

#[derive(Clone, Copy)]
pub(crate) struct Array<T> {
    address: u64,
    length: usize,
    element: PhantomData<T>,
}

impl<T> Array<T> {
    /// The array without its first `count` values.
    pub(crate) fn skip(self, count: usize) -> Self {
        Self {
            address: self.address + (count * size_of::<T>()) as u64,
            length: self.length - count,
            ..self
        }
    }
}

/// One parameter of a launch. An array is passed as its address.
pub(crate) trait Argument {
    fn bytes(&self) -> Vec<u8>;
}

impl<T: Pod> Argument for T {
    fn bytes(&self) -> Vec<u8> {
        bytemuck::bytes_of(self).to_vec()
    }
}

impl<T> Argument for Array<T> {
    fn bytes(&self) -> Vec<u8> {
        self.address.bytes()
    }
}

impl Rig {
    pub(crate) fn new(ptx: &str) -> Self {
        Self::with_options(ptx, "strict")
    }

    pub(crate) fn with_options(ptx: &str, options: &str) -> Self {
        let mut options: Options = options.parse().unwrap();
        options.capture_output = true;
        let device = Device::new(options);
        let module = device
            .load_module(ptx)
            .unwrap_or_else(|error| panic!("{error}"));
        Self { device, module }
    }

    pub(crate) fn upload<T: Pod>(&self, values: &[T]) -> Array<T> {
        let address = self
            .device
            .alloc(size_of_val(values).max(1) as u64)
            .unwrap();
        if !values.is_empty() {
            self.device
                .write(Stream::DEFAULT, address, bytemuck::cast_slice(values))
                .unwrap();
        }
        Array {
            address,
            length: values.len(),
            element: PhantomData,
        }
    }

    /// An array of a value that no kernel is expected to write.
    pub(crate) fn output<T: Pod>(&self, length: usize) -> Array<T> {
        self.upload(&vec![unwritten(); length])
    }

    pub(crate) fn download<T: Pod>(&self, array: Array<T>) -> Vec<T> {
        let mut values = vec![T::zeroed(); array.length];
        if !values.is_empty() {
            self.device
                .read(
                    Stream::DEFAULT,
                    array.address,
                    bytemuck::cast_slice_mut(&mut values),
                )
                .unwrap();
        }
        values
    }

    /// Runs a kernel to its end. The arguments must match its signature in number and size.
    pub(crate) fn try_run(
        &self,
        name: &str,
        launch: &Launch,
        arguments: &[&dyn Argument],
    ) -> gpu_ledger_sim::Result<()> {
        let function = self.device.function(self.module, name)?;
        let info = self.device.function_info(function)?;
        let sizes: Vec<_> = info
            .parameters
            .iter()
            .map(|parameter| parameter.size as usize)
            .collect();
        assert_eq!(
            sizes,
            arguments
                .iter()
                .map(|argument| argument.bytes().len())
                .collect::<Vec<_>>(),
            "{name}"
        );
        let mut packed = Vec::new();
        for (parameter, argument) in info.parameters.iter().zip(arguments) {
            packed.resize(parameter.offset as usize, 0);
            packed.extend(argument.bytes());
        }
        self.device.launch(function, launch, &packed)?;
        self.device.synchronize()
    }

    pub(crate) fn run(&self, name: &str, blocks: u32, threads: u32, arguments: &[&dyn Argument]) {
        let launch = Launch::new([blocks, 1, 1], [threads, 1, 1]);
        self.try_run(name, &launch, arguments)
            .unwrap_or_else(|error| panic!("{name}: {error}"));
    }

    /// Runs one block of a kernel whose last parameter is an output with a `T` for each thread.
    pub(crate) fn each_thread<T: Pod>(
        &self,
        name: &str,
        threads: u32,
        arguments: &[&dyn Argument],
    ) -> Vec<T> {
        let output = self.output(threads as usize);
        self.run(name, 1, threads, &[arguments, &[&output]].concat());
        self.download(output)
    }

    pub(crate) fn one_thread<T: Pod>(&self, name: &str, arguments: &[&dyn Argument]) -> T {
        self.each_thread(name, 1, arguments)[0]
    }
}

pub(crate) fn unwritten<T: Pod>() -> T {
    bytemuck::pod_read_unaligned(&vec![0xa5; size_of::<T>()])
}
