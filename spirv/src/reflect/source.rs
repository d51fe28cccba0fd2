//! Finds the source line of an instruction, in a module that has debug information.

use std::collections::HashMap;

use rspirv::spirv::Op;

use crate::instruction::literal_string;
use crate::module::Module;

// The extended instructions, whose numbers all sets of debug information share.
const FUNCTION: u32 = 20;
const LEXICAL_BLOCK: u32 = 21;
const DISCRIMINATOR: u32 = 22;
const SCOPE: u32 = 23;
const NO_SCOPE: u32 = 24;
const INLINED_AT: u32 = 25;
const SOURCE: u32 = 35;
const LINE: u32 = 103;
const NO_LINE: u32 = 104;

/// Chains of scopes and of inlined calls are cut here, so that a circle ends.
const MAX_DEPTH: usize = 256;
const HEADER_FOLDERS: [&str; 3] = ["include/sycl/", "include/CL/", "include/c++/"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine<'a> {
    pub function: &'a str,
    pub file: &'a str,
    pub line: u32,
}

impl SourceLine<'_> {
    /// Whether the file is one of SYCL's or of the C++ library's.
    pub fn is_in_header(&self) -> bool {
        HEADER_FOLDERS.iter().any(|it| self.file.contains(it))
    }
}

/// The fields other than `line` are ids, or 0.
#[derive(Clone, Copy, Default)]
struct Position {
    file: u32,
    line: u32,
    scope: u32,
    inlined_at: u32,
}

#[derive(Clone, Copy)]
enum Scope {
    /// The id of its name.
    Function(u32),
    /// The id of its parent.
    Block(u32),
}

#[derive(Default)]
pub struct SourceMap {
    /// By the instruction's index.
    positions: Vec<Position>,
    strings: HashMap<u32, String>,
    /// The id of each source's file name.
    sources: HashMap<u32, u32>,
    /// Each scope with the id of its source.
    scopes: HashMap<u32, (Scope, u32)>,
    calls: HashMap<u32, Position>,
}

impl SourceMap {
    pub fn new(module: &Module) -> Self {
        let (mut map, mut now) = (Self::default(), Position::default());
        let (mut sets, mut constants) = (HashMap::new(), HashMap::new());
        for instruction in &module.instructions {
            match instruction.parts() {
                (Some(Op::ExtInstImport), [id, name @ ..]) => {
                    let name = literal_string(name).map(|it| it.0);
                    sets.extend(name.filter(|it| it != "OpenCL.std").map(|it| (*id, it)));
                }
                (Some(Op::String), [id, text @ ..]) => {
                    (map.strings).extend(literal_string(text).map(|it| (*id, it.0)));
                }
                (Some(Op::Constant), &[_, id, value]) => _ = constants.insert(id, value),
                (Some(Op::Line), &[file, line, _]) => (now.file, now.line) = (file, line),
                (Some(Op::NoLine), _) => now.file = 0,
                (Some(Op::FunctionEnd), _) => now = Position::default(),
                (Some(Op::ExtInst), [_, id, set, kind, operands @ ..]) => {
                    if let Some(set) = sets.get(set) {
                        let number = |word| match set.starts_with("NonSemantic.") {
                            true => constants.get(&word).copied().unwrap_or(0),
                            false => word,
                        };
                        map.read(*id, (set, *kind), operands, number, &mut now);
                    }
                }
                _ => {}
            }
            map.positions.push(now);
        }
        map
    }

    fn read(
        &mut self,
        id: u32,
        (set, kind): (&str, u32),
        operands: &[u32],
        number: impl Fn(u32) -> u32,
        now: &mut Position,
    ) {
        let optional = |index: usize| operands.get(index).copied().unwrap_or(0);
        match (kind, operands) {
            _ if !set.to_lowercase().contains("debug") => {}
            (SOURCE, &[file, ..]) => _ = self.sources.insert(id, file),
            (FUNCTION, &[name, _, source, ..]) => {
                self.scopes.insert(id, (Scope::Function(name), source));
            }
            (LEXICAL_BLOCK, &[source, _, _, parent, ..])
            | (DISCRIMINATOR, &[source, _, parent]) => {
                self.scopes.insert(id, (Scope::Block(parent), source));
            }
            (INLINED_AT, &[line, ..]) => {
                let scope_index = 1 + usize::from(set.ends_with(".200"));
                let call = Position {
                    file: 0,
                    line: number(line),
                    scope: optional(scope_index),
                    inlined_at: optional(scope_index + 1),
                };
                self.calls.insert(id, call);
            }
            (SCOPE | NO_SCOPE, _) => (now.scope, now.inlined_at) = (optional(0), optional(1)),
            (LINE, &[source, line, ..]) => {
                // DPC++ names the file's string in place of its source.
                let file = self.sources.get(&source).copied();
                (now.file, now.line) = (file.unwrap_or(source), number(line));
            }
            (NO_LINE, _) => now.file = 0,
            _ => {}
        }
    }

    fn line_at(&self, position: Position) -> Option<SourceLine<'_>> {
        let parent = |it: &&(Scope, u32)| match it.0 {
            Scope::Block(parent) => self.scopes.get(&parent),
            Scope::Function(_) => None,
        };
        let scope = self.scopes.get(&position.scope);
        let outermost = std::iter::successors(scope, parent).take(MAX_DEPTH).last();
        let function = match outermost {
            Some((Scope::Function(name), _)) => self.strings.get(name),
            _ => None,
        };
        let of_scope = || self.strings.get(self.sources.get(&scope?.1)?);
        Some(SourceLine {
            function: function.map_or("", String::as_str),
            file: self.strings.get(&position.file).or_else(of_scope)?,
            line: position.line,
        })
    }

    /// The line of the instruction with that index, and then of each inlined call that led there.
    pub fn lines(&self, index: usize) -> impl Iterator<Item = SourceLine<'_>> {
        let first = self.positions.get(index).filter(|it| it.file != 0);
        let positions = std::iter::successors(first, |it| self.calls.get(&it.inlined_at));
        positions.take(MAX_DEPTH).filter_map(|it| self.line_at(*it))
    }

    /// Whether the instruction and all those calls lie in headers. `None` if it has no line.
    pub fn is_in_header(&self, index: usize) -> Option<bool> {
        self.lines(index).next()?;
        Some(self.lines(index).all(|it| it.is_in_header()))
    }
}
