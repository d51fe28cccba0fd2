//! Types, and their names in C++.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::rc::Rc;

use rspirv::spirv::StorageClass;
use zepi_spirv::Layout;

use crate::{Result, malformed};

/// Bounds every recursion over a type.
const MAX_DEPTH: u32 = 200;
const MAX_SIZE: usize = 1 << 40;

/// Shows as its name in C++.
pub struct Type {
    pub shape: Shape,
    pub layout: Layout,
    name: String,
    depth: u32,
}

pub enum Shape {
    Void,
    Bool,
    /// Of so many bits. The rest of the C++ integer is zero.
    Integer(u32),
    Float(u32),
    /// With the id of the type pointed to, which may be declared later.
    Pointer(Option<StorageClass>, u32),
    Vector(Rc<Type>, usize),
    Array(Rc<Type>, usize),
    /// Each member, with its offset.
    Structure(Vec<(Rc<Type>, usize)>),
}

/// The structures of all modules. Those that are alike share a name, so that calls can cross modules.
#[derive(Default)]
pub struct Definitions {
    names: HashMap<(String, bool), String>,
    pub text: String,
}

impl Definitions {
    fn name(&mut self, members: String, is_packed: bool, size: usize) -> String {
        let fresh = format!("S{}", self.names.len());
        let entry = self.names.entry((members, is_packed));
        let name = entry.or_insert_with_key(|(members, _)| {
            let definition = format!("struct {fresh} {{ {members}}};");
            _ = match is_packed {
                true => writeln!(self.text, "#pragma pack(1)\n{definition}\n#pragma pack()"),
                false => writeln!(self.text, "{definition}"),
            };
            if size != 0 {
                _ = writeln!(self.text, "static_assert(sizeof({fresh}) == {size}ull);");
            }
            fresh
        });
        name.clone()
    }
}

fn bounded(layout: Option<Layout>) -> Result<Layout> {
    (layout.filter(|it| it.size <= MAX_SIZE)).ok_or_else(|| "is too large".into())
}

impl Type {
    fn new(shape: Shape, name: String, layout: Layout) -> Result<Rc<Self>> {
        let depth = 1 + match &shape {
            Shape::Vector(element, _) | Shape::Array(element, _) => element.depth,
            Shape::Structure(members) => members.iter().map(|it| it.0.depth).max().unwrap_or(0),
            _ => 0,
        };
        if depth > MAX_DEPTH {
            return Err(format!("nests over {MAX_DEPTH} types"));
        }
        Ok(Rc::new(Self {
            shape,
            layout,
            name,
            depth,
        }))
    }

    pub fn scalar(shape: Shape) -> Result<Rc<Self>> {
        let (name, size) = match shape {
            Shape::Void => ("void".into(), 1),
            Shape::Bool => ("bool".into(), 1),
            Shape::Integer(bits @ 1..=64) => {
                let size = bits.div_ceil(8).next_power_of_two();
                (format!("u{}", 8 * size), size)
            }
            Shape::Float(16) => ("half".into(), 2),
            Shape::Float(32) => ("float".into(), 4),
            Shape::Float(64) => ("double".into(), 8),
            Shape::Pointer(..) => ("ptr".into(), 8),
            Shape::Integer(bits) | Shape::Float(bits) => {
                return Err(format!("of {bits} bits is not supported"));
            }
            _ => return malformed(),
        };
        Self::new(shape, name, bounded(Layout::natural(size as usize))?)
    }

    pub fn vector(element: Rc<Self>, count: usize) -> Result<Rc<Self>> {
        if !(1..=64).contains(&count) || element.depth != 1 {
            return malformed();
        }
        let layout = bounded(Layout::natural(element.layout.size * count))?;
        let name = format!("Vector<{element}, {count}>");
        Self::new(Shape::Vector(element, count), name, layout)
    }

    pub fn array(element: Rc<Self>, count: usize, known: &mut Definitions) -> Result<Rc<Self>> {
        let layout = bounded(element.layout.repeated(count))?;
        let name = known.name(
            format!("{element} e[{}]; ", count.max(1)),
            false,
            layout.size,
        );
        Self::new(Shape::Array(element, count), name, layout)
    }

    pub fn structure(
        members: Vec<Rc<Self>>,
        is_packed: bool,
        known: &mut Definitions,
    ) -> Result<Rc<Self>> {
        let placed = Layout::of_members(members.iter().map(|it| it.layout), is_packed);
        let (layout, offsets) = placed.unzip();
        let layout = bounded(layout)?;
        let members = Vec::from_iter(members.into_iter().zip(offsets.unwrap_or_default()));
        // C++ has no member without a size, but can give the next one its alignment.
        let text = (members.iter().enumerate()).map(|(index, (it, _))| match it.layout.size {
            0 if it.layout.align == 1 || is_packed => String::new(),
            0 => format!("{it} m{index}[0]; "),
            _ => format!("{it} m{index}; "),
        });
        let name = known.name(text.collect(), is_packed, layout.size);
        Self::new(Shape::Structure(members), name, layout)
    }

    pub fn is_void(&self) -> bool {
        matches!(self.shape, Shape::Void)
    }

    /// A vector's length.
    pub fn lanes(&self) -> Option<usize> {
        match self.shape {
            Shape::Vector(_, count) => Some(count),
            _ => None,
        }
    }

    /// A vector's element, or else the type itself.
    pub fn element(self: &Rc<Self>) -> &Rc<Self> {
        match &self.shape {
            Shape::Vector(element, _) => element,
            _ => self,
        }
    }

    /// One part of a composite, and its offset.
    pub fn part(&self, index: usize) -> Option<(&Rc<Self>, usize)> {
        match &self.shape {
            Shape::Vector(element, count) | Shape::Array(element, count) => {
                (index < *count).then(|| (element, index * element.layout.size))
            }
            Shape::Structure(members) => members.get(index).map(|(it, offset)| (it, *offset)),
            _ => None,
        }
    }

    /// The signed integer of the same size.
    pub fn signed(&self) -> String {
        format!("i{}", 8 * self.layout.size)
    }

    /// The width of an integer that does not fill its C++ type.
    pub fn odd_bits(&self) -> Option<u32> {
        match self.shape {
            Shape::Integer(bits) if bits as usize != 8 * self.layout.size => Some(bits),
            _ => None,
        }
    }

    /// Converts an expression of any scalar type to this one.
    pub fn cast(&self, expression: impl fmt::Display) -> String {
        match self.odd_bits() {
            Some(bits) => format!("{self}(({expression}) & {}ull)", (1_u64 << bits) - 1),
            None => format!("{self}({expression})"),
        }
    }

    /// A composite with these parts.
    pub fn compose(&self, parts: impl IntoIterator<Item = String>) -> String {
        let parts = Vec::from_iter(parts).join(", ");
        match self.shape {
            Shape::Structure(_) => format!("{self}{{{parts}}}"),
            _ => format!("{self}{{{{{parts}}}}}"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.name)
    }
}
