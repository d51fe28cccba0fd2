//! Generates two lists from the `-sys` crates: every size, offset and constant, which the layout
//! test compares with a C++ compiler's, and the signature of every entry point, for the harness.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use quote::ToTokens;
use syn::{
    Fields, FieldsNamed, FnArg, ForeignItem, GenericArgument, Item, ItemConst, ItemStruct,
    PathArguments, Type, TypeBareFn, UseTree,
};

/// The allocation functions that `src/harness/heap.rs` interposes on the C library's.
const ALLOCATORS: [&str; 6] = [
    "malloc",
    "calloc",
    "realloc",
    "memalign",
    "aligned_alloc",
    "posix_memalign",
];

/// Rust source with one `Assertion` expression a line.
struct Assertions {
    krate: String,
    text: String,
}

impl Assertions {
    fn push(&mut self, kind: &str, c: &str, rust: &str) {
        writeln!(self.text, "Assertion::{kind}({c:?}, {rust}),").expect("a string takes any text");
    }

    fn layout(&mut self, name: &str) {
        let (c, rust) = (c_type(name), format!("{}::{name}", self.krate));
        self.push(
            "Number",
            &format!("sizeof({c})"),
            &format!("size_of::<{rust}>() as i64"),
        );
        self.push(
            "Number",
            &format!("alignof({c})"),
            &format!("align_of::<{rust}>() as i64"),
        );
    }

    fn structure(&mut self, name: &str, fields: Option<&FieldsNamed>, is_union: bool) {
        let fields: Vec<String> = (fields.iter().flat_map(|it| &it.named))
            .filter_map(|field| Some(field.ident.as_ref()?.to_string()))
            .collect();
        if fields == ["_unused"] {
            return; // Incomplete in C.
        }
        self.layout(name);
        let (c, rust) = (c_type(name), format!("{}::{name}", self.krate));
        for field in fields {
            // bindgen puts an underscore after a Rust keyword.
            let c_field = field.trim_end_matches('_');
            self.push(
                "Number",
                &format!("offsetof({c}, {c_field})"),
                &format!("offset_of!({rust}, {field}) as i64"),
            );
            if is_union {
                continue; // Borrowing its fields is unsafe. The largest shows in the size of the whole.
            }
            self.push(
                "Number",
                &format!("sizeof({c}::{c_field})"),
                &format!("field_size(|it: &{rust}| &it.{field})"),
            );
        }
    }

    fn constant(&mut self, item: &ItemConst, enums: &[String]) {
        let name = item.ident.to_string();
        let rust = format!("{}::{name}", self.krate);
        match &*item.ty {
            Type::Reference(_) => self.push("Text", &name, &rust),
            Type::Path(ty) if enums.iter().any(|name| ty.path.is_ident(name)) => {
                self.push("Number", &name, &format!("{rust}.0 as i64"));
            }
            _ => self.push("Number", &name, &format!("{rust} as i64")),
        }
    }
}

fn c_type(name: &str) -> &str {
    match name {
        "_pi_plugin_FunctionPointers" => "_pi_plugin::FunctionPointers",
        _ => name,
    }
}

/// The new name in `use self::old as new`.
fn renamed(tree: &UseTree) -> Option<String> {
    match tree {
        UseTree::Path(path) => renamed(&path.tree),
        UseTree::Rename(rename) => Some(rename.rename.to_string()),
        _ => None,
    }
}

/// The function in `Option<fn(..)>`.
fn function_in(slot: &Type) -> Option<&TypeBareFn> {
    let Type::Path(option) = slot else {
        return None;
    };
    let PathArguments::AngleBracketed(inner) = &option.path.segments.last()?.arguments else {
        return None;
    };
    match inner.args.first()? {
        GenericArgument::Type(Type::BareFn(function)) => Some(function),
        _ => None,
    }
}

/// A line of `signatures!`: each parameter's variable, its name in C, and its type as text and as code.
fn signature<'a>(
    name: &impl ToTokens,
    parameters: impl Iterator<Item = (String, &'a Type)>,
) -> String {
    let parameters = Vec::from_iter(parameters.enumerate().map(|(i, (name, kind))| {
        let kind = kind.to_token_stream().to_string();
        format!("a{i} {name:?} {kind:?}: {kind}")
    }));
    format!("{}({});\n", name.to_token_stream(), parameters.join(", "))
}

fn slots(table: &ItemStruct) -> Option<String> {
    let slot = |field: &syn::Field| {
        let parameters = function_in(&field.ty)?.inputs.iter().enumerate();
        Some(signature(
            field.ident.as_ref()?,
            parameters.map(|(i, it)| (format!("argument {i}"), &it.ty)),
        ))
    };
    table.fields.iter().map(slot).collect()
}

fn function(item: &ForeignItem) -> Option<String> {
    let ForeignItem::Fn(function) = item else {
        return None;
    };
    let (name, inputs) = (&function.sig.ident, function.sig.inputs.iter());
    let parameters = inputs.filter_map(|it| match it {
        FnArg::Typed(it) => Some((it.pat.to_token_stream().to_string(), &*it.ty)),
        FnArg::Receiver(_) => None,
    });
    (!name.to_string().ends_with("ProcAddrTable")).then(|| signature(name, parameters))
}

/// For each module: the name of its output files, its source, and its Rust path. A module that uses
/// another's enums comes after it.
const MODULES: [(&str, &str, &str); 9] = [
    ("pi", "pi-sys/src/generated.rs", "pi_sys"),
    (
        "level_zero",
        "level-zero-sys/src/generated.rs",
        "level_zero_sys",
    ),
    ("ur_2026_2", "ur-sys/src/v2026_2.rs", "ur_sys::v2026_2"),
    ("ur_2026_1", "ur-sys/src/v2026_1.rs", "ur_sys::v2026_1"),
    ("ur_2026_0", "ur-sys/src/v2026_0.rs", "ur_sys::v2026_0"),
    ("ur_2025_3", "ur-sys/src/v2025_3.rs", "ur_sys::v2025_3"),
    ("ur_2025_2", "ur-sys/src/v2025_2.rs", "ur_sys::v2025_2"),
    ("ur_2025_1", "ur-sys/src/v2025_1.rs", "ur_sys::v2025_1"),
    ("ur_2025_0", "ur-sys/src/v2025_0.rs", "ur_sys::v2025_0"),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (out, mut enums) = (PathBuf::from(env::var("OUT_DIR")?), Vec::new());
    for (name, source, module) in MODULES {
        let path = format!("../ffi-headers/{source}");
        println!("cargo::rerun-if-changed={path}");
        let items = syn::parse_file(&fs::read_to_string(&path)?)?.items;
        enums.extend(items.iter().filter_map(|item| match item {
            Item::Struct(item) if matches!(item.fields, Fields::Unnamed(_)) => {
                Some(item.ident.to_string())
            }
            _ => None,
        }));

        let mut assertions = Assertions {
            krate: module.into(),
            text: String::new(),
        };
        let mut signatures = String::new();
        for item in &items {
            match item {
                Item::Const(item) => assertions.constant(item, &enums),
                Item::Struct(item) => {
                    let fields = match &item.fields {
                        Fields::Named(fields) => Some(fields),
                        _ => None,
                    };
                    assertions.structure(&item.ident.to_string(), fields, false);
                    if item.ident == "_pi_plugin_FunctionPointers" {
                        signatures = slots(item).ok_or("an odd slot")?;
                    }
                }
                Item::Union(item) => {
                    assertions.structure(&item.ident.to_string(), Some(&item.fields), true)
                }
                Item::Type(item) => assertions.layout(&item.ident.to_string()),
                Item::Use(item) => renamed(&item.tree)
                    .iter()
                    .for_each(|it| assertions.layout(it)),
                Item::ForeignMod(block) if name != "pi" => {
                    signatures.extend(block.items.iter().filter_map(function))
                }
                Item::Impl(_) | Item::ForeignMod(_) => {}
                _ => return Err(format!("{path} has a kind of item that is not compared").into()),
            }
        }
        fs::write(
            out.join(format!("{name}.rs")),
            format!("&[\n{}]", assertions.text),
        )?;
        fs::write(
            out.join(format!("{name}_signatures.rs")),
            format!("signatures! {{\n{signatures}}}"),
        )?;
    }
    for name in ALLOCATORS {
        println!("cargo::rustc-link-arg=-Wl,--export-dynamic-symbol={name}");
    }
    Ok(())
}
