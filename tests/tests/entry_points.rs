//! Walks the table of entry points beside the declarations that `cust` links against.

use std::path::Path;
use std::process::Command;

use gpu_ledger_abi::is_entry_point;

fn declared_by_cust() -> Vec<String> {
    let arguments = [
        "metadata",
        "--format-version=1",
        "--filter-platform=host-tuple",
    ];
    let output = Command::new(env!("CARGO"))
        .args(arguments)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut packages = metadata["packages"].as_array().unwrap().iter();
    let manifest = &packages
        .find(|package| package["name"] == "cust_raw")
        .unwrap()["manifest_path"];
    let source = Path::new(manifest.as_str().unwrap()).with_file_name("src/cuda.rs");
    let source = std::fs::read_to_string(source).unwrap();
    let names = source
        .split("pub fn ")
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('(')?.0));
    names.map(str::to_owned).collect()
}

/// One that we did not define would bind to a real `libcuda` on the link line, and go uncounted.
#[test]
fn every_entry_point_that_cust_declares_has_a_class() {
    let declared = declared_by_cust();
    assert_eq!(declared.len(), 353);
    let unclassed: Vec<_> = declared
        .iter()
        .filter(|name| !is_entry_point(name))
        .collect();
    assert!(unclassed.is_empty(), "{unclassed:?}");
}
