//! Holds each row of the table, and each struct that is read, to its declaration in `cuda.h`.
//!
//! A C++ compiler describes every function's parameters, and the same description is made here from
//! the Rust types. `.ci/steps/45-run.sh` puts the header under `GPU_LEDGER_TEST_CLIENTS`.

use std::process::Command;

use gpu_ledger_abi::prelude::*;

/// `i`, `f` or `s` with a size, for an integer or enum, a float and a struct. A pointer is `*` with
/// the size of its target, or `*` alone if the boundary does not read that.
trait Shape {
    fn shape() -> String;

    fn pointer_shape() -> String {
        format!("*{}", &Self::shape()[1..])
    }
}

macro_rules! shapes {
    ($($letter:literal: $($type:ty),+;)+) => {$($(
        impl Shape for $type {
            fn shape() -> String {
                format!("{}{}", $letter, size_of::<Self>())
            }
        }
    )+)+};
}

shapes! {
    'i': u8, i8, u16, u32, i32, u64, usize;
    'f': f32;
    's': IpcHandle, MemoryLocation, Copy2d, Copy3d, CopyAttributes, LaunchConfig, ContextParameters;
}

/// Types of which the boundary knows no size, or only the start.
macro_rules! opaque {
    ($($type:ty),+) => {$(
        impl Shape for $type {
            fn shape() -> String {
                "?".into()
            }
        }
    )+};
}

opaque!(std::ffi::c_void, Placement, Resource);

macro_rules! pointers {
    ($($type:ty $(, $target:ident)? => $shape:expr;)+) => {$(
        impl$(<$target: Shape>)? Shape for $type {
            fn shape() -> String {
                $shape
            }

            fn pointer_shape() -> String {
                "*8".into()
            }
        }
    )+};
}

pointers! {
    Handle => "*".into();
    *mut T, T => T::pointer_shape();
    *const T, T => T::pointer_shape();
}

macro_rules! rows {
    ($($name:ident $([$suffix:ident])? ($($argument:ident: $type:ty),*)
        => $call:ident $(($($with:expr),*))?;)+) => {
        fn rows() -> Vec<(&'static str, Vec<String>)> {
            vec![$((stringify!($name), vec![$(<$type>::shape()),*])),+]
        }
    };
}
gpu_ledger_abi::entry_points!(rows);

const DESCRIBE: &str = r#"
#include <cstdio>
#include <type_traits>
#include <cuda.h>
#include <cudaProfiler.h>
template <class T, class = void> constexpr size_t size = 0;
template <class T> constexpr size_t size<T, std::enable_if_t<!std::is_void_v<T> && !std::is_function_v<T>, decltype(void(sizeof(T)))>> = sizeof(T);
template <class T> void shape() {
    if constexpr (std::is_pointer_v<T>) printf(" *%zu", size<std::remove_pointer_t<T>>);
    else printf(" %c%zu", std::is_floating_point_v<T> ? 'f' : std::is_class_v<T> ? 's' : 'i', sizeof(T));
}
template <class F> struct Describe;
template <class... A> struct Describe<CUresult(A...)> {
    static void print() { (shape<A>(), ...); puts(""); }
};
"#;

/// The shapes of the parameters of each of these functions, by the header.
fn declared(names: &[&str]) -> Vec<Vec<String>> {
    let clients = std::env::var("GPU_LEDGER_TEST_CLIENTS").expect("GPU_LEDGER_TEST_CLIENTS is set");
    let folder = tempfile::tempdir().unwrap();
    let describe = |name| format!("#undef {name}\nDescribe<decltype({name})>::print();\n");
    let source = format!(
        "{DESCRIBE}int main() {{\n{}}}",
        String::from_iter(names.iter().map(describe))
    );
    std::fs::write(folder.path().join("shapes.cpp"), source).unwrap();
    // With that macro, the header also declares the earlier versions of each function.
    let script = "c++ -std=c++17 -w -D__CUDA_API_VERSION_INTERNAL -I\"$0\"/cuda/include shapes.cpp && ./a.out";
    let mut command = Command::new("sh");
    let output = command
        .args(["-c", script, &clients])
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let shapes = |line: &str| line.split_whitespace().map(String::from).collect();
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .map(shapes)
        .collect()
}

#[test]
#[ignore = "needs cuda.h"]
fn every_row_has_the_signature_that_cuda_h_declares() {
    let rows = rows();
    let declared = declared(&Vec::from_iter(rows.iter().map(|&(name, _)| name)));
    assert_eq!(declared.len(), rows.len());
    let agree = |(ours, theirs): (&String, &String)| {
        ours == theirs || (ours == "*" && theirs.starts_with('*'))
    };
    let differs = |((_, ours), theirs): &((&str, Vec<String>), Vec<String>)| {
        ours.len() != theirs.len() || !ours.iter().zip(theirs).all(agree)
    };
    let wrong = Vec::from_iter(rows.into_iter().zip(declared).filter(differs));
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
#[ignore = "needs cuda.h"]
fn every_name_is_introduced_in_the_version_of_its_first_typedef() {
    let clients = std::env::var("GPU_LEDGER_TEST_CLIENTS").expect("GPU_LEDGER_TEST_CLIENTS is set");
    let read = |name| std::fs::read_to_string(format!("{clients}/cuda/include/{name}")).unwrap();
    let typedefs = read("cudaTypedefs.h") + &read("cudaProfilerTypedefs.h");
    for (symbol, _) in rows() {
        let name = symbol.split('_').next().unwrap();
        let version = |rest: &str| rest.split(['_', ')']).next()?.parse::<i32>().ok();
        let first = typedefs
            .split(&format!("PFN_{name}_v"))
            .filter_map(version)
            .min();
        assert_eq!(gpu_ledger_abi::introduced_in(name), first, "{name}");
    }
}
