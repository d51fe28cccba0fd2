//! Writes the C shim of an entry point, so that its body can be ordinary Rust.

use proc_macro::TokenStream as Tokens;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, FnArg, Ident, ItemFn, Pat, PatType, Token, Type, parse_macro_input};

/// The types that are converted from three consecutive C parameters.
const THREE_ARGS: [&str; 4] = ["InfoWriter", "HandleArrayOut", "EventArgs", "SyncPointArgs"];

type Names = Punctuated<Ident, Token![,]>;

/// `#[entry(cName)]` exports `cName`, which converts its arguments, calls this function, catches a
/// panic, maps the error and logs the call. The crate names its front end `crate::abi::Abi`.
///
/// | Parameter | In C |
/// |---|---|
/// | A raw pointer, or a type whose name is in lower case | The same |
/// | A type in `THREE_ARGS`, such as `EventArgs` | Three parameters, by `ThreeArgs` |
/// | `#[len(expression)]` | A pointer, by `Array`; the expression may name any C parameter |
/// | Any other | One parameter, by `Arg` |
///
/// A function that both front ends have lists two names, PI's first. A wrong guess about a type
/// does not compile, since the front end's table compares each function with its C declaration.
#[proc_macro_attribute]
pub fn pi_entry(names: Tokens, item: Tokens) -> Tokens {
    let names = parse_macro_input!(names with Names::parse_separated_nonempty);
    let export = quote!(#[unsafe(no_mangle)]);
    shim(&names[0], parse_macro_input!(item), &export)
}

/// Like [`pi_entry`], for UR. Its functions are reached only through tables, and are not exported.
#[proc_macro_attribute]
pub fn ur_entry(names: Tokens, item: Tokens) -> Tokens {
    let names = parse_macro_input!(names with Names::parse_separated_nonempty);
    shim(&names[names.len() - 1], parse_macro_input!(item), &quote!())
}

fn shim(name: &Ident, body: ItemFn, export: &TokenStream) -> Tokens {
    (expand(name, body, export).unwrap_or_else(Error::into_compile_error)).into()
}

/// The code that the shim needs for one parameter of the Rust function.
struct Parameter {
    names: TokenStream,
    declaration: TokenStream,
    conversion: TokenStream,
    /// An expression for the parameter's text in the log. It may use the variable `succeeded`.
    description: TokenStream,
}

fn parameter(typed: &mut PatType) -> syn::Result<Parameter> {
    let Pat::Ident(pattern) = &*typed.pat else {
        return Err(Error::new_spanned(
            &typed.pat,
            "a parameter needs a plain name",
        ));
    };
    let (name, ty) = (&pattern.ident, &typed.ty);
    let label = name.to_string().trim_start_matches('_').to_owned();
    let length = typed
        .attrs
        .pop()
        .map(|attribute| attribute.parse_args::<Expr>())
        .transpose()?;
    let type_name = match &**ty {
        Type::Path(path) => path
            .path
            .segments
            .last()
            .map(|last| last.ident.to_string())
            .unwrap_or_default(),
        _ => String::new(),
    };
    let plain = quote!(format!("{} = {:?}", #label, #name));

    Ok(if let Some(length) = length {
        let array = quote!(<#ty as zepi_ffi::Array<crate::abi::Abi>>);
        Parameter {
            names: quote!(#name),
            declaration: quote!(#name: #array::Raw),
            conversion: quote!(#array::convert(#name, (#length) as usize, #label)?),
            description: plain,
        }
    } else if THREE_ARGS.contains(&type_name.as_str()) {
        let three = quote!(<#ty as zepi_ffi::ThreeArgs<crate::abi::Abi>>);
        let [a, b, c] = ["a", "b", "c"].map(|part| format_ident!("{name}_{part}"));
        Parameter {
            names: quote!(#a, #b, #c),
            declaration: quote!(#a: #three::A, #b: #three::B, #c: #three::C),
            conversion: quote!(#three::convert(#a, #b, #c)?),
            description: quote!(
                format!("{} = {}", #label, #three::describe(#a, #b, #c, succeeded))
            ),
        }
    } else if matches!(**ty, Type::Ptr(_))
        || type_name.starts_with(|first: char| !first.is_uppercase())
    {
        Parameter {
            names: quote!(#name),
            declaration: quote!(#name: #ty),
            conversion: quote!(#name),
            description: plain,
        }
    } else {
        let arg = quote!(<#ty as zepi_ffi::Arg<crate::abi::Abi>>);
        Parameter {
            names: quote!(#name),
            declaration: quote!(#name: #arg::Raw),
            conversion: quote!(#arg::convert(#name, #label)?),
            description: quote!(format!("{} = {}", #label, #arg::describe(#name, succeeded))),
        }
    })
}

fn expand(name: &Ident, mut body: ItemFn, export: &TokenStream) -> syn::Result<TokenStream> {
    let parameters = body.sig.inputs.iter_mut().map(|input| match input {
        FnArg::Typed(typed) => parameter(typed),
        FnArg::Receiver(receiver) => {
            Err(Error::new_spanned(receiver, "an entry point has no `self`"))
        }
    });
    let parameters = parameters.collect::<syn::Result<Vec<_>>>()?;
    let names = parameters.iter().map(|parameter| &parameter.names);
    let declarations = parameters.iter().map(|parameter| &parameter.declaration);
    let (names, declarations) = (quote!(#(#names),*), quote!(#(#declarations),*));
    let status = quote!(<crate::abi::Abi as zepi_ffi::FrontEnd>::Status);
    let conversions = parameters.iter().map(|parameter| &parameter.conversion);
    let descriptions = parameters.iter().map(|parameter| &parameter.description);
    let function = &body.sig.ident;

    Ok(quote! {
        #[inline(always)]
        #[allow(clippy::too_many_arguments)]
        #body

        #export
        #[allow(non_snake_case, unused_unsafe, unused_variables, clippy::all)]
        pub unsafe extern "C" fn #name(#declarations) -> #status {
            #[inline(never)]
            unsafe extern "C" fn run(#declarations) -> #status {
                // SAFETY: the caller follows the C interface, which is all that the conversions
                // require.
                zepi_ffi::guard::<crate::abi::Abi, _>(stringify!(#name), move || unsafe {
                    self::#function(#(#conversions),*)
                })
            }

            // This is separate, so that `run` need not keep its arguments for the log.
            #[cold]
            #[inline(never)]
            unsafe extern "C" fn run_and_log(#declarations) -> #status {
                zepi_ffi::logged::<crate::abi::Abi>(
                    stringify!(#name),
                    // SAFETY: as above.
                    &|| unsafe { run(#names) },
                    // SAFETY: as above; outputs are read only after a success, which wrote them.
                    &|succeeded| unsafe { vec![#(#descriptions),*] },
                )
            }

            // SAFETY: as above.
            unsafe {
                if zepi_ffi::may_log() {
                    return run_and_log(#names);
                }
                run(#names)
            }
        }
    })
}
