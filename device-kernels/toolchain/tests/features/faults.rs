//! A fault names the user's line. `faults.txt` is the snapshot: set `UPDATE_SNAPSHOTS=1` to rewrite it.

use std::path::Path;
use std::{env, fs};

use crate::common::{builder, fixture, write};
use crate::rig::Rig;
use crate::{failure, load};

/// The message without PTX lines and addresses, which vary with the compiler and the device.
fn redacted(message: &str) -> String {
    ["PTX line ", " 0x"]
        .iter()
        .fold(message.to_owned(), |text, prefix| {
            let parts = text
                .split(prefix)
                .map(|part| part.trim_start_matches(|c: char| c.is_ascii_hexdigit()));
            Vec::from_iter(parts).join(&format!("{prefix}N"))
        })
}

#[test]
#[ignore = "needs rust-src"]
fn each_kind_of_fault_names_its_line_with_no_flag() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let built = builder(&fixture("features"))
        .source_root(package)
        .build()
        .unwrap();
    let ptx = built.ptx().only(|kernel| kernel.name() == "faults");
    let message = |case: u32| {
        let rig = Rig::new(ptx.text());
        let values = rig.upload(&[4u32, 0, 0]);
        let error = failure(&rig, "faults", &[&case, &values, &3u64, &values]);
        format!("case {case}: {}\n", redacted(&error.to_string()))
    };
    let messages: String = (0..9).map(message).collect();

    let snapshot = package.join("tests/features/faults.txt");
    if env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(&snapshot, &messages).unwrap();
    }
    assert!(
        messages == fs::read_to_string(snapshot).unwrap(),
        "{messages}"
    );
}

#[test]
#[ignore = "needs rust-src"]
fn a_debug_build_checks_assertions_and_overflow() {
    let result = |value: u32| load("faults").one_thread::<u32>("checked_in_debug", &[&value]);
    assert_eq!([result(7), result(u32::MAX)], [8, 0]);

    // That module alone, since the whole crate takes long with every check on.
    let folder = tempfile::tempdir().unwrap();
    let manifest = "[package]\nname = 'faults'\nedition = '2021'\n[lib]\npath = 'src/faults.rs'\n[dependencies]\ncuda_std = '0.2'";
    write(folder.path(), "Cargo.toml", manifest);
    write(
        folder.path(),
        "src/faults.rs",
        include_str!("../crates/features/src/faults.rs"),
    );
    let built = builder(folder.path()).debug(true).build().unwrap();
    let ptx = built
        .ptx()
        .only(|kernel| kernel.name() == "checked_in_debug");
    assert_eq!(
        Rig::new(ptx.text()).one_thread::<u32>("checked_in_debug", &[&1u32]),
        2
    );
    for (value, words) in [
        (7, ["seven", "src/faults.rs:34"]),
        (
            u32::MAX,
            ["attempt to add with overflow", "src/faults.rs:35"],
        ),
    ] {
        let rig = Rig::new(ptx.text());
        let message =
            failure(&rig, "checked_in_debug", &[&value, &rig.output::<u32>(1)]).to_string();
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
}
