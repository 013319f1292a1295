//! Stands in for `cuda_std_macros` when a crate is compiled for the GPU by the stock compiler.
//!
//! The published macros leave their work to attributes that only Rust-CUDA's back end knows. These do it in Rust.

#![feature(allow_internal_unstable)]
#![allow(internal_features)]

mod kernel;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};

use proc_macro::{Literal, TokenStream, TokenTree};

/// Makes an `unsafe fn` a kernel that the host can launch by its name.
#[proc_macro_attribute]
#[allow_internal_unstable(abi_ptx)]
pub fn kernel(_hints: TokenStream, item: TokenStream) -> TokenStream {
    let item = proc_macro2::TokenStream::from(item);
    let entry = kernel::entry_point(item.clone()).unwrap_or_else(syn::Error::into_compile_error);
    let body = kernel::body(item);
    quote::quote!(#body #entry).into()
}

/// Marks a function that has no meaning on the CPU. These macros only ever compile for the GPU.
#[proc_macro_attribute]
pub fn gpu_only(_arguments: TokenStream, item: TokenStream) -> TokenStream {
    item
}

/// Keeps a `#[no_mangle]` function in the PTX, which the stock compiler does unasked.
#[proc_macro_attribute]
pub fn externally_visible(_arguments: TokenStream, item: TokenStream) -> TokenStream {
    item
}

/// Places a static in an address space. rustc can only place one in global memory, so a shared static gets a name by
/// which the toolchain finds it in the PTX and moves it.
#[proc_macro_attribute]
pub fn address_space(space: TokenStream, item: TokenStream) -> TokenStream {
    let error =
        |problem| syn::Error::new(proc_macro2::Span::call_site(), problem).into_compile_error();
    let prefix = match space.to_string().as_str() {
        // Constant memory differs from global memory in speed alone.
        "global" | "constant" => return item,
        "shared" => {
            let name = format!("__shared_static_{}", unique_id());
            quote::quote!(#[unsafe(export_name = #name)])
        }
        "local" => error(
            "`#[address_space(local)]` cannot work with the stock compiler: use a local variable",
        ),
        _ => error("the address space must be `global`, `constant`, `shared` or `local`"),
    };
    TokenStream::from_iter([prefix.into(), item])
}

/// Expands to a `u64` that no other expansion gives, in this crate or another.
#[doc(hidden)]
#[proc_macro]
pub fn __unique_id(_input: TokenStream) -> TokenStream {
    TokenTree::from(Literal::u64_suffixed(unique_id())).into()
}

fn unique_id() -> u64 {
    // A source position would not do: two uses of a macro that holds a `shared_array!` share one.
    static EXPANSIONS: AtomicU64 = AtomicU64::new(0);
    let mut hasher = DefaultHasher::new();
    EXPANSIONS.fetch_add(1, Ordering::Relaxed).hash(&mut hasher);
    std::env::var_os("CARGO_MANIFEST_DIR").hash(&mut hasher);
    hasher.finish()
}
