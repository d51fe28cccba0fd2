//! Finds the copies of by-value parameters that need not be made.
//!
//! DPC++ copies each argument of a kernel into the kernel's function object. If the kernel indexes
//! an array in it, NVRTC cannot keep that copy in registers, and every work-item would make it in
//! memory. Where neither the parameter nor the copy is written, the parameter is read instead.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use rspirv::spirv::{Decoration, FunctionParameterAttribute, Op};
use zepi_spirv::Instruction;

use crate::link::{Program, Symbol};
use crate::module::{Function, Module};
use crate::types::Type;

/// A pointer with more variable indices is not followed, which keeps the cost linear.
const MAX_INDICES: usize = 8;
/// A variable with more copies keeps them all, since each read would have to test for each.
const MAX_COPIES: usize = 16;

/// Where a pointer points in a by-value parameter or a private variable.
#[derive(Clone)]
pub struct Place {
    pub object: u32,
    pub offset: i64,
    /// The id and the stride of each index that is not constant.
    pub indices: Vec<(u32, usize)>,
    pointer: Rc<Type>,
}

/// A copy from a parameter into a variable.
pub struct Copy {
    /// The id of the pointer that is copied to, and the bytes of the variable that are.
    target: u32,
    pub bytes: Range<i64>,
    pub parameter: u32,
    /// The offset of a byte in the parameter, less its offset in the variable.
    pub shift: i64,
    /// The alignment of the parameter's address plus `shift`.
    pub align: usize,
}

/// How a function uses one parameter or variable.
#[derive(Default)]
struct Uses {
    /// A pointer into it is used in a way that is not followed.
    escapes: bool,
    is_indexed: bool,
    reads: Vec<Range<i64>>,
    writes: Vec<Range<i64>>,
    copies: Vec<Copy>,
}

#[derive(Default)]
pub struct ByValue {
    places: HashMap<u32, Place>,
    /// The by-value parameters that are only read, each with its alignment.
    pub read_only: HashMap<u32, usize>,
    /// For each variable, the copies into it that are left out.
    omitted: HashMap<u32, Vec<Copy>>,
}

/// If the parameter is passed by value, returns the type that it points to.
pub fn passed_type(module: &Module, (ty, id): (u32, u32)) -> Option<Rc<Type>> {
    let mut attributes = (module.decorations).all(id, Decoration::FuncParamAttr as u32);
    let pointee = || module.pointee(&*module.get_type(ty).ok()?).ok();
    (attributes.any(|it| it == [FunctionParameterAttribute::ByVal as u32])).then(pointee)?
}

/// DPC++ replaces the members of an argument with bytes or integers, but loads them with their
/// own alignment. So an argument gets the greatest alignment that its size allows.
pub fn alignment(ty: &Type) -> usize {
    1 << (ty.size().max(1) | 128).trailing_zeros()
}

fn find_places(module: &Module, function: &Function) -> HashMap<u32, Place> {
    let whole = |(ty, object): (u32, u32)| {
        let place = Place {
            object,
            offset: 0,
            indices: Vec::new(),
            pointer: module.get_type(ty).ok()?,
        };
        Some((object, place))
    };
    let parameters = function.parameters.iter().copied();
    let parameters = parameters.filter(|it| passed_type(module, *it).is_some());
    let mut places = HashMap::from_iter(parameters.filter_map(whole));
    for instruction in &function.body {
        let derived = || {
            let (op, (ty, id, operands)) = instruction.op().zip(instruction.typed_result())?;
            if op == Op::Variable && operands.len() == 1 {
                return whole((ty, id));
            }
            let mut place = places.get(operands.first()?).cloned()?;
            if ![Op::Bitcast, Op::PtrCastToGeneric].contains(&op) {
                let integer = |id| module.constant(id)?.integer();
                let chain = module.access_chain(op, &place.pointer, &operands[1..], &integer);
                let (offset, indices) = chain.ok()?;
                place.offset = place.offset.wrapping_add(offset);
                place.indices.extend(indices);
            }
            place.pointer = module.get_type(ty).ok()?;
            let is_small =
                place.indices.len() <= MAX_INDICES && place.offset.unsigned_abs() < 1 << 40;
            (is_small && place.pointer.storage_class().is_some()).then_some((id, place))
        };
        places.extend(derived());
    }
    places
}

struct Finder<'a> {
    program: &'a Program<'a>,
    symbol: Symbol,
    places: &'a HashMap<u32, Place>,
    /// The alignment of each by-value parameter.
    parameters: HashMap<u32, usize>,
    uses: HashMap<u32, Uses>,
}

impl Finder<'_> {
    /// `size` is the id of the number of bytes, if that is not the size of the pointee.
    fn bytes(&self, place: &Place, size: Option<u32>) -> Option<Range<i64>> {
        let module = &self.program.modules[self.symbol.module];
        let size = match size {
            Some(id) => module.constant(id)?.integer()?,
            None => module.pointee(&place.pointer).ok()?.size() as i64,
        };
        let bytes = place.offset..place.offset.checked_add(size)?;
        place.indices.is_empty().then_some(bytes)
    }

    fn access(&mut self, pointer: u32, size: Option<u32>, is_write: bool) {
        let Some(place) = self.places.get(&pointer) else {
            return;
        };
        let bytes = self.bytes(place, size);
        let uses = self.uses.entry(place.object).or_default();
        match (bytes, is_write) {
            (Some(bytes), true) => uses.writes.push(bytes),
            (Some(bytes), false) => uses.reads.push(bytes),
            (None, false) if !place.indices.is_empty() => uses.is_indexed = true,
            (None, _) => uses.escapes = true,
        }
    }

    fn escape(&mut self, ids: &[u32]) {
        for place in ids.iter().flat_map(|id| self.places.get(id)) {
            self.uses.entry(place.object).or_default().escapes = true;
        }
    }

    fn copy(&mut self, target: u32, source: u32, size: u32) -> Option<()> {
        let (to, from) = (self.places.get(&target)?, self.places.get(&source)?);
        let shift = self.bytes(from, Some(size))?.start - to.offset;
        let copy = Copy {
            target,
            bytes: self.bytes(to, Some(size))?,
            parameter: from.object,
            shift,
            align: 1 << (*self.parameters.get(&from.object)? | shift as usize).trailing_zeros(),
        };
        self.uses.entry(to.object).or_default().copies.push(copy);
        Some(())
    }

    /// Whether a call only copies its argument number `index`.
    fn takes_by_value(&self, callee: u32, index: usize) -> Option<Rc<Type>> {
        let callee = self.program.resolve(self.symbol.module, callee).ok()?;
        let module = &self.program.modules[callee.module];
        passed_type(
            module,
            *module.functions.get(&callee.id)?.parameters.get(index)?,
        )
    }

    fn visit(&mut self, instruction: &Instruction) {
        match (instruction.parts(), instruction.typed_result()) {
            (_, Some((_, id, _))) if self.places.contains_key(&id) => {}
            ((Some(Op::Load), &[_, _, pointer, ..]), _) => self.access(pointer, None, false),
            ((Some(Op::Store), &[pointer, value, ..]), _) => {
                self.access(pointer, None, true);
                self.escape(&[value]);
            }
            ((Some(Op::CopyMemorySized), &[to, from, size, ..]), _) => {
                self.access(to, Some(size), true);
                self.access(from, Some(size), false);
                self.copy(to, from, size);
            }
            ((Some(Op::FunctionCall), &[_, _, callee, ref arguments @ ..]), _) => {
                for (index, argument) in arguments.iter().enumerate() {
                    let is_parameter = self.parameters.contains_key(argument);
                    if !(is_parameter && self.takes_by_value(callee, index).is_some()) {
                        self.escape(&[*argument]);
                    }
                }
            }
            ((_, operands), _) => self.escape(operands),
        }
    }
}

impl Uses {
    /// Whether the copy is the only write to its bytes, and no read lies only partly in them.
    fn is_separate(&self, copy: &Copy) -> bool {
        let Range { start, end } = copy.bytes;
        let overlaps = |it: &&Range<i64>| it.start < end && start < it.end;
        self.writes.iter().filter(overlaps).count() == 1
            && (self.reads.iter().filter(overlaps)).all(|it| start <= it.start && it.end <= end)
    }
}

impl ByValue {
    pub fn find(program: &Program, symbol: Symbol, function: &Function) -> Self {
        let module = &program.modules[symbol.module];
        let aligned = |it: &(u32, u32)| Some((it.1, alignment(&*passed_type(module, *it)?)));
        let parameters = HashMap::from_iter(function.parameters.iter().filter_map(aligned));
        if parameters.is_empty() {
            return Self::default();
        }
        let places = find_places(module, function);
        let mut finder = Finder {
            program,
            symbol,
            places: &places,
            parameters,
            uses: HashMap::new(),
        };
        let instructions = function.body.iter().filter(|it| !module.is_hint(it));
        instructions.for_each(|it| finder.visit(it));
        let (mut read_only, mut uses) = (finder.parameters, finder.uses);
        read_only
            .retain(|id, _| (uses.remove(id)).is_none_or(|it| !it.escapes && it.writes.is_empty()));
        let mut omitted = HashMap::new();
        for (variable, mut uses) in uses {
            if uses.is_indexed && !uses.escapes && uses.copies.len() <= MAX_COPIES {
                let mut copies = std::mem::take(&mut uses.copies);
                copies.retain(|it| read_only.contains_key(&it.parameter) && uses.is_separate(it));
                omitted.insert(variable, copies);
            }
        }
        Self {
            places,
            read_only,
            omitted,
        }
    }

    /// If copies into the object that `pointer` points into are left out, returns them.
    pub fn omitted_at(&self, pointer: u32) -> Option<(&Place, &[Copy])> {
        let place = self.places.get(&pointer)?;
        Some((place, self.omitted.get(&place.object)?))
    }

    pub fn omits_copy_to(&self, pointer: u32) -> bool {
        (self.omitted_at(pointer)).is_some_and(|it| it.1.iter().any(|it| it.target == pointer))
    }
}
