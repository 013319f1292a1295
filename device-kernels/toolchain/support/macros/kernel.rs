//! Builds a kernel's entry point, which takes its parameters as Rust-CUDA passes them.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, FnArg, Generics, Ident, ReturnType, Signature, Type};

/// The `extern "ptx-kernel"` function that calls the user's `item`, and the static that records its module.
pub(crate) fn entry_point(item: TokenStream) -> syn::Result<TokenStream> {
    let signature = signature(item)?;
    let mut parameters = Vec::new();
    let mut arguments = Vec::new();
    let mut alignments = Vec::new();
    for (position, input) in signature.inputs.iter().enumerate() {
        let FnArg::Typed(input) = input else {
            return Err(Error::new_spanned(input, "a kernel cannot be a method"));
        };
        let name = format_ident!("parameter_{}", position, span = Span::mixed_site());
        let (parameter, argument) = pass(&name, &input.ty)?;
        parameters.push(parameter);
        arguments.push(argument);
        // In an item of its own, since rustc crashes on such a parameter before it evaluates the entry point's constants.
        let ty = elide(input.ty.to_token_stream(), &signature.generics);
        alignments.push(quote_spanned! {input.ty.span()=>
            const _: () = ::cuda_std::stock::refuse_over_aligned::<#ty>();
        });
    }

    let function = &signature.ident;
    let (generics, _, bounds) = signature.generics.split_for_impl();
    let name = function.unraw().to_string();
    let marker = format!("__module_of_{name}");
    Ok(quote! {
        #[allow(improper_ctypes_definitions, improper_gpu_kernel_arg, unknown_lints)]
        const _: () = {
            #(#alignments)*

            #[export_name = #name]
            unsafe extern "ptx-kernel" fn __entry #generics (#(#parameters),*) #bounds {
                #function(#(#arguments),*)
            }

            #[export_name = #marker]
            static __MODULE: [u8; module_path!().len()] = ::cuda_std::stock::bytes_of(module_path!());
        };
    })
}

/// The user's function as the entry point calls it: inlined, and without a claim of its own to the kernel's name.
pub(crate) fn body(item: TokenStream) -> TokenStream {
    let mut kept = Vec::new();
    for token in item {
        let text = match &token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket => {
                group.stream().to_string().replace(' ', "")
            }
            _ => String::new(),
        };
        if ["inline", "no_mangle", "unsafe(no_mangle)"].contains(&&*text)
            || text.starts_with("inline(")
        {
            // The `#` before it.
            kept.pop();
        } else {
            kept.push(token);
        }
    }
    quote!(#[inline(always)] #(#kept)*)
}

/// Parses the signature alone, so that the body may use syntax that is newer than `syn`.
fn signature(item: TokenStream) -> syn::Result<Signature> {
    let starts_signature = |token: &TokenTree| match token {
        TokenTree::Ident(word) => ["const", "async", "unsafe", "extern", "fn"]
            .iter()
            .any(|start| word == start),
        _ => false,
    };
    let mut tokens: Vec<_> = item
        .into_iter()
        .skip_while(|token| !starts_signature(token))
        .collect();
    tokens.pop();
    let signature: Signature = syn::parse2(tokens.into_iter().collect())?;

    let generic = signature.generics.params.len() > signature.generics.lifetimes().count();
    let problem = if signature.unsafety.is_none() {
        "a kernel must be an `unsafe fn`"
    } else if signature.asyncness.is_some() {
        "a kernel cannot be `async`"
    } else if !signature.ident.to_string().is_ascii() {
        "a kernel's name must be ASCII, as PTX's names are"
    } else if generic {
        "a kernel cannot be generic: write one for each type, and let them call a generic function"
    } else if !matches!(signature.output, ReturnType::Default) {
        "a kernel cannot return a value: write it through a pointer"
    } else {
        return Ok(signature);
    };
    Err(Error::new(signature.ident.span(), problem))
}

/// The entry point's parameters for one of the user's, and the expression that rebuilds it from them.
fn pass(name: &Ident, ty: &Type) -> syn::Result<(TokenStream, TokenStream)> {
    let length = format_ident!("{}_length", name);
    match bare(ty) {
        Type::Reference(reference) if reference.mutability.is_some() => {
            let problem = "every thread would hold this `&mut` at once: take a `*mut` pointer";
            return Err(Error::new_spanned(ty, problem));
        }
        Type::Reference(reference) => {
            if let Type::Slice(slice) = bare(&reference.elem) {
                let (element, lifetime) = (&slice.elem, &reference.lifetime);
                // A reference, unlike a raw pointer, lets LLVM assume that nothing writes there, which gives `ld.global.nc`.
                return Ok((
                    quote!(#name: &#lifetime [#element; 0], #length: usize),
                    quote!(::core::slice::from_raw_parts(#name.as_ptr(), #length)),
                ));
            }
        }
        Type::Ptr(pointer) => {
            if let Type::Slice(slice) = bare(&pointer.elem) {
                let element = &slice.elem;
                return Ok((
                    quote!(#name: *mut #element, #length: usize),
                    quote!(::core::ptr::slice_from_raw_parts_mut(#name, #length)),
                ));
            }
        }
        _ => {}
    }
    let checks = quote_spanned! {ty.span()=>
        #[allow(unused_imports)]
        use ::cuda_std::stock::AnyParameter as _;
        ::cuda_std::stock::kernel_parameters_must_be_copy::<#ty>();
        const { ::cuda_std::stock::refuse_hidden_slice(::cuda_std::stock::Parameter::<#ty>::IS_WIDE) };
    };
    Ok((quote!(#name: #ty), quote!({ #checks #name })))
}

/// The tokens with `'_` for each lifetime of `generics`, so that they can stand outside the function.
fn elide(tokens: TokenStream, generics: &Generics) -> TokenStream {
    let mut after_quote = false;
    let replace = |token: TokenTree| {
        let is_quote = matches!(&token, TokenTree::Punct(mark) if mark.as_char() == '\'');
        let is_lifetime = std::mem::replace(&mut after_quote, is_quote);
        let is_ours = |name: &Ident| {
            generics
                .lifetimes()
                .any(|ours| ours.lifetime.ident == *name)
        };
        match token {
            TokenTree::Group(group) => {
                Group::new(group.delimiter(), elide(group.stream(), generics)).into()
            }
            TokenTree::Ident(name) if is_lifetime && is_ours(&name) => {
                Ident::new("_", name.span()).into()
            }
            token => token,
        }
    };
    tokens.into_iter().map(replace).collect()
}

/// The type without the parentheses, or the invisible group of a `macro_rules!` argument, around it.
fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(parenthesised) => bare(&parenthesised.elem),
        _ => ty,
    }
}
