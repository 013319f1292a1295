//! Any bytes are refused in one printable line, or give PTX that can be linked and rewritten.

#![no_main]

use gpu_ledger_image::{link, managed_variables, ptx_in, with_addresses};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A form feed parts the units of a text.
    let parts = |units: Vec<String>| {
        let parts = units.iter().flat_map(|unit| unit.split('\x0c'));
        parts.map(String::from).collect()
    };
    match ptx_in(bytes, 90).map(parts).and_then(link) {
        Ok(ptx) => {
            let addresses = managed_variables(&ptx).into_iter().zip(1..).collect();
            let lines = |text: &str| text.matches('\n').count();
            assert_eq!(lines(&with_addresses(&ptx, &addresses)), lines(&ptx));
        }
        Err(error) => assert!(!error.to_string().contains(char::is_control)),
    }
});
