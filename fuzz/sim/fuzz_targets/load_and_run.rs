//! Loads any text as PTX and runs its kernels. Nothing may panic or hang, and two host threads must give
//! the same memory as strict mode's one. Under `cfg(fuzzing)` the simulator also runs a plain
//! happens-before checker beside its race check, and panics if the two disagree.

#![no_main]

use gpu_ledger_sim::{Device, Error, Launch, Options, Result, Stream};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

const BYTES: usize = 4096;

fn run(ptx: &str, strict: bool) -> Result<Vec<u8>> {
    let mut options = Options::default();
    (options.strict, options.capture_output, options.early_exit) = (strict, true, true);
    (options.step_limit, options.memory_bytes, options.threads) = (3000, 10 << 20, 2);
    let device = Device::new(options);
    let mut data = Vec::from_iter((0..BYTES).map(|index| (index * index / 7) as u8));
    let address = device.alloc(BYTES as u64)?;
    device.write(Stream::DEFAULT, address, &data)?;
    let module = device.load_module(ptx)?;
    for function in device.functions(module)?.into_iter().take(2) {
        let info = device.function_info(function)?;
        let mut parameters = vec![3; info.parameter_bytes as usize];
        for parameter in &info.parameters {
            let value = if parameter.size == 8 { address } else { 16 };
            let bytes = &mut parameters[parameter.offset as usize..][..parameter.size as usize];
            bytes
                .iter_mut()
                .zip(value.to_le_bytes())
                .for_each(|(byte, new)| *byte = new);
        }
        let mut launch = Launch::new([2, 1, 1], [40, 1, 1]);
        launch.shared_bytes = 1024;
        device.launch(function, &launch, &parameters)?;
    }
    device
        .read(Stream::DEFAULT, address, &mut data)
        .map(|()| data)
}

fuzz_target!(|ptx: &str| {
    match run(ptx, false) {
        Err(Error::InvalidPtx(error)) => assert!(error.line > 0 && error.column > 0),
        // The checkers must survive a kernel that goes on to fault, too.
        Err(error) => drop((error.defect(), run(ptx, true))),
        // Each device has its own addresses, so a kernel that lets one show cannot be compared.
        // Running on a device before and one after the strict one tells which kernels those are.
        Ok(fast) => match (run(ptx, true), run(ptx, false)) {
            (Ok(strict), Ok(again)) if again == fast => {
                assert!(strict == fast || lets_address_show(ptx, &fast))
            }
            _ => {}
        },
    }
});

/// A low bit of the device's number can agree on two devices by chance, but not on many.
fn lets_address_show(ptx: &str, seen: &[u8]) -> bool {
    (0..4096).any(|_| run(ptx, false).is_ok_and(|other| other != seen))
}

// Few changes of single bytes leave valid PTX, so most of the time move whole words or lines.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let separators: &[u8] = [&b"\n"[..], b" \t,.;[]{}+\n"][seed as usize % 2];
    let mut pieces = Vec::from_iter(data[..size].split_inclusive(|byte| separators.contains(byte)));
    if seed % 16 < 4 || pieces.is_empty() {
        return fuzzer_mutate(data, size, max_size);
    }
    let [to, from] = [seed >> 6, seed >> 19].map(|bits| bits as usize % pieces.len());
    match seed >> 4 & 3 {
        0 => drop(pieces.remove(to)),
        1 => pieces.insert(to, pieces[from]),
        2 => pieces.swap(to, from),
        _ => pieces[to] = pieces[from],
    }
    let mutated = pieces.concat();
    let size = mutated.len().min(max_size);
    data[..size].copy_from_slice(&mutated[..size]);
    size
});
