//! Lists what the two `-sys` crates claim about C, for the test that asks a C++ compiler the same,
//! and the signatures of PI's entry points, for the rig.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use quote::ToTokens;
use syn::{
    Fields, GenericArgument, Item, ItemConst, ItemStruct, PathArguments, Type, TypeBareFn, UseTree,
};

/// The functions that `src/rig/heap.rs` puts in front of the C library's.
const ALLOCATORS: [&str; 6] = [
    "malloc",
    "calloc",
    "realloc",
    "memalign",
    "aligned_alloc",
    "posix_memalign",
];

/// Rust source with one `Claim` expression a line.
struct Claims {
    krate: String,
    text: String,
}

impl Claims {
    fn push(&mut self, kind: &str, c: &str, rust: &str) {
        writeln!(self.text, "Claim::{kind}({c:?}, {rust}),").expect("a string takes any text");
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

    fn structure(&mut self, item: &ItemStruct) {
        let name = item.ident.to_string();
        let fields: Vec<String> = match &item.fields {
            Fields::Named(fields) => (fields.named.iter())
                .filter_map(|field| Some(field.ident.as_ref()?.to_string()))
                .collect(),
            _ => Vec::new(),
        };
        if fields == ["_unused"] {
            return; // Incomplete in C.
        }
        self.layout(&name);
        let (c, rust) = (c_type(&name), format!("{}::{name}", self.krate));
        for field in fields {
            // bindgen puts an underscore after a Rust keyword.
            let c_field = field.trim_end_matches('_');
            self.push(
                "Number",
                &format!("offsetof({c}, {c_field})"),
                &format!("offset_of!({rust}, {field}) as i64"),
            );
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

/// An invocation of `signatures!` with each slot's name and parameter types.
fn signatures(table: &ItemStruct) -> Option<String> {
    let mut text = String::from("signatures! {\n");
    for (slot, field) in table.fields.iter().enumerate() {
        let parameters = function_in(&field.ty)?.inputs.iter().enumerate();
        let parameters: Vec<_> = parameters
            .map(|(i, it)| format!("a{i}: {:?}", it.ty.to_token_stream().to_string()))
            .collect();
        text += &format!(
            "{slot} {}({});\n",
            field.ident.as_ref()?,
            parameters.join(", ")
        );
    }
    Some(text + "}")
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for package in ["pi-sys", "level-zero-sys"] {
        let path = format!("../ffi-headers/{package}/src/generated.rs");
        println!("cargo::rerun-if-changed={path}");
        let items = syn::parse_file(&fs::read_to_string(&path)?)?.items;
        let enums: Vec<String> = (items.iter())
            .filter_map(|item| match item {
                Item::Struct(item) if matches!(item.fields, Fields::Unnamed(_)) => {
                    Some(item.ident.to_string())
                }
                _ => None,
            })
            .collect();

        let mut claims = Claims {
            krate: package.replace('-', "_"),
            text: String::new(),
        };
        for item in &items {
            match item {
                Item::Const(item) => claims.constant(item, &enums),
                Item::Struct(item) => claims.structure(item),
                Item::Type(item) => claims.layout(&item.ident.to_string()),
                Item::Use(item) => claims.layout(&renamed(&item.tree).ok_or("an odd `use`")?),
                Item::Impl(_) | Item::ForeignMod(_) => {}
                _ => return Err(format!("{path} has a kind of item that is not compared").into()),
            }
        }
        fs::write(
            out.join(format!("{package}.rs")),
            format!("&[\n{}]", claims.text),
        )?;
        for item in &items {
            if let Item::Struct(table) = item
                && table.ident == "_pi_plugin_FunctionPointers"
            {
                fs::write(
                    out.join("signatures.rs"),
                    signatures(table).ok_or("an odd slot")?,
                )?;
            }
        }
    }
    for name in ALLOCATORS {
        println!("cargo::rustc-link-arg=-Wl,--export-dynamic-symbol={name}");
    }
    Ok(())
}
