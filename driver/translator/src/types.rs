//! SPIR-V types and the C++ types that stand for them. Both have the same size and alignment.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::rc::Rc;

use rspirv::spirv::StorageClass;
use zepi_spirv::Layout;

use crate::error::{Result, malformed};

/// Types may nest this deep. The limit keeps recursion over a type from overflowing the stack.
const MAX_DEPTH: u32 = 200;
const MAX_SIZE: usize = 1 << 40;

/// A type. It displays as its C++ name.
pub struct Type {
    pub kind: TypeKind,
    pub layout: Layout,
    name: String,
    depth: u32,
}

pub enum TypeKind {
    Void,
    Bool,
    /// The width in bits. If the C++ integer is wider, its upper bits are always zero.
    Integer(u32),
    Float(u32),
    /// The storage class, and the id of the pointee type, which may be declared later.
    Pointer(Option<StorageClass>, u32),
    Vector(Rc<Type>, usize),
    Array(Rc<Type>, usize),
    /// The type and offset of each member.
    Structure(Vec<(Rc<Type>, usize)>),
}

/// The C++ structs for the structures and arrays of all linked modules. Types with the same members
/// share one struct, so that a module can pass them to a function of another.
#[derive(Default)]
pub struct Structs {
    names: HashMap<(String, bool), String>,
    pub definitions: String,
}

impl Structs {
    /// Returns the name of the struct with these members, and defines it if it is new.
    fn intern(&mut self, members: String, is_packed: bool, size: usize) -> String {
        let (name, out) = (format!("S{}", self.names.len()), &mut self.definitions);
        let entry = self.names.entry((members, is_packed));
        let name = entry.or_insert_with_key(|(members, _)| {
            let definition = format!("struct {name} {{ {members}}};");
            _ = match is_packed {
                true => writeln!(out, "#pragma pack(1)\n{definition}\n#pragma pack()"),
                false => writeln!(out, "{definition}"),
            };
            if size != 0 {
                _ = writeln!(out, "static_assert(sizeof({name}) == {size}ull);");
            }
            name
        });
        name.clone()
    }
}

fn check_size(layout: Option<Layout>) -> Result<Layout> {
    (layout.filter(|it| it.size <= MAX_SIZE)).ok_or_else(|| "is too large".into())
}

impl Type {
    fn new(kind: TypeKind, name: String, layout: Layout) -> Result<Rc<Self>> {
        let depth = 1 + match &kind {
            TypeKind::Vector(element, _) | TypeKind::Array(element, _) => element.depth,
            TypeKind::Structure(members) => members.iter().map(|it| it.0.depth).max().unwrap_or(0),
            _ => 0,
        };
        if depth > MAX_DEPTH {
            return Err(format!("nests over {MAX_DEPTH} types"));
        }
        Ok(Rc::new(Self {
            kind,
            layout,
            name,
            depth,
        }))
    }

    pub fn scalar(kind: TypeKind) -> Result<Rc<Self>> {
        let (name, size) = match kind {
            TypeKind::Void => ("void", 1),
            TypeKind::Bool => ("bool", 1),
            TypeKind::Integer(1..=8) => ("u8", 1),
            TypeKind::Integer(9..=16) => ("u16", 2),
            TypeKind::Integer(17..=32) => ("u32", 4),
            TypeKind::Integer(33..=64) => ("u64", 8),
            TypeKind::Float(16) => ("half", 2),
            TypeKind::Float(32) => ("float", 4),
            TypeKind::Float(64) => ("double", 8),
            TypeKind::Pointer(..) => ("ptr", 8),
            TypeKind::Integer(bits) | TypeKind::Float(bits) => {
                return Err(format!("of {bits} bits is not supported"));
            }
            _ => return malformed(),
        };
        Self::new(kind, name.into(), Layout { size, align: size })
    }

    pub fn vector(element: Rc<Self>, count: usize) -> Result<Rc<Self>> {
        if !(1..=64).contains(&count) || element.depth != 1 {
            return malformed();
        }
        let layout = check_size(Layout::natural(element.size() * count))?;
        let name = format!("Vector<{element}, {count}>");
        Self::new(TypeKind::Vector(element, count), name, layout)
    }

    pub fn array(element: Rc<Self>, count: usize, structs: &mut Structs) -> Result<Rc<Self>> {
        let layout = check_size(element.layout.repeated(count))?;
        let members = format!("{element} e[{}]; ", count.max(1));
        let name = structs.intern(members, false, layout.size);
        Self::new(TypeKind::Array(element, count), name, layout)
    }

    pub fn structure(
        members: Vec<Rc<Self>>,
        is_packed: bool,
        structs: &mut Structs,
    ) -> Result<Rc<Self>> {
        let layouts = members.iter().map(|it| it.layout);
        let (layout, offsets) = Layout::of_members(layouts, is_packed).unzip();
        let layout = check_size(layout)?;
        // A C++ member always takes space, so an empty member is left out. If it has an alignment,
        // it becomes a zero-length array, which aligns the next member.
        let text = (members.iter().enumerate()).map(|(index, ty)| match ty.size() {
            0 if ty.layout.align == 1 || is_packed => String::new(),
            0 => format!("{ty} m{index}[0]; "),
            _ => format!("{ty} m{index}; "),
        });
        let name = structs.intern(text.collect(), is_packed, layout.size);
        let members = Vec::from_iter(members.into_iter().zip(offsets.unwrap_or_default()));
        Self::new(TypeKind::Structure(members), name, layout)
    }

    pub fn size(&self) -> usize {
        self.layout.size
    }

    pub fn is_void(&self) -> bool {
        matches!(self.kind, TypeKind::Void)
    }

    pub fn is_vector(&self) -> bool {
        matches!(self.kind, TypeKind::Vector(..))
    }

    pub fn storage_class(&self) -> Option<StorageClass> {
        match self.kind {
            TypeKind::Pointer(class, _) => class,
            _ => None,
        }
    }

    /// Returns the length of a vector, and 1 for any other type.
    pub fn element_count(&self) -> usize {
        match self.kind {
            TypeKind::Vector(_, count) => count,
            _ => 1,
        }
    }

    /// Returns the element type of a vector, and any other type itself.
    pub fn element(&self) -> &Self {
        match &self.kind {
            TypeKind::Vector(element, _) => element,
            _ => self,
        }
    }

    /// Returns the type and offset of one member or element of a composite.
    pub fn member(&self, index: usize) -> Option<(&Rc<Self>, usize)> {
        match &self.kind {
            TypeKind::Vector(element, count) | TypeKind::Array(element, count) => {
                (index < *count).then(|| (element, index * element.size()))
            }
            TypeKind::Structure(members) => members.get(index).map(|(ty, offset)| (ty, *offset)),
            _ => None,
        }
    }

    /// Returns the name of the signed C++ integer of the same size.
    pub fn signed(&self) -> String {
        format!("i{}", 8 * self.size())
    }

    /// Returns the width of an integer that is narrower than its C++ type, such as LLVM's `i24`.
    pub fn narrow_width(&self) -> Option<u32> {
        match self.kind {
            TypeKind::Integer(bits) if bits as usize != 8 * self.size() => Some(bits),
            _ => None,
        }
    }

    /// Returns C++ that converts an expression of any scalar type to this type.
    pub fn cast(&self, expression: impl fmt::Display) -> String {
        match self.narrow_width() {
            Some(bits) => format!("{self}(({expression}) & {}ull)", (1_u64 << bits) - 1),
            None => format!("{self}({expression})"),
        }
    }

    /// Returns C++ that constructs this composite from an expression for each member.
    pub fn construct(&self, members: impl IntoIterator<Item = Result<String>>) -> Result<String> {
        let members = members.into_iter().collect::<Result<Vec<_>>>()?.join(", ");
        Ok(match self.kind {
            TypeKind::Structure(_) => format!("{self}{{{members}}}"),
            _ => format!("{self}{{{{{members}}}}}"),
        })
    }

    /// Returns C++ for a vector or scalar of this type, given the expression for each element.
    pub fn per_element(&self, element: impl Fn(usize) -> Result<String>) -> Result<String> {
        match self.kind {
            TypeKind::Vector(_, count) => self.construct((0..count).map(element)),
            _ => element(0),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.name)
    }
}
