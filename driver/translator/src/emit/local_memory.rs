//! Places the variables in local memory.
//!
//! CUDA limits the shared memory that a kernel declares. If a kernel's variables exceed that, they
//! are put at the start of its dynamic shared memory, before its local arguments.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use zepi_spirv::Layout;

use crate::abi::LOCAL_ALIGNMENT;
use crate::link::{Program, Symbol};

/// CUDA's limit, less room for padding and for the prelude's own variable.
const MAX_STATIC_SIZE: usize = 46 << 10;

/// The bytes of local memory that a kernel's variables take.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalSizes {
    pub total: u32,
    /// The part of `total` that a launch must provide. It is a multiple of [`LOCAL_ALIGNMENT`].
    pub dynamic: u32,
}

fn layout_of(program: &Program, symbol: Symbol) -> Layout {
    let module = &program.modules[symbol.module];
    let layout = module.variables[&symbol.id].ty.layout;
    Layout {
        size: layout.size.max(1),
        align: module.alignment(symbol.id, layout),
    }
}

/// `kernels` has the variables that each kernel uses. Writes their declarations to `out`.
pub fn place(program: &Program, kernels: &[BTreeSet<Symbol>], out: &mut String) -> Vec<LocalSizes> {
    let append = |end: usize, symbol: &Symbol| {
        let Layout { size, align } = layout_of(program, *symbol);
        end.next_multiple_of(align)
            .saturating_add(size)
            .min(1 << 31)
    };
    let mut users = BTreeMap::<Symbol, (Vec<usize>, bool)>::new();
    for (kernel, variables) in kernels.iter().enumerate() {
        let is_large = variables.iter().fold(0, append) > MAX_STATIC_SIZE;
        for symbol in variables {
            let (kernels, is_dynamic) = users.entry(*symbol).or_default();
            kernels.push(kernel);
            *is_dynamic |= is_large;
        }
    }
    // For each kernel, the end of its static and of its dynamic variables.
    let mut ends = vec![[0; 2]; kernels.len()];
    for (symbol, (kernels, is_dynamic)) in users {
        let (Layout { size, align }, part) = (layout_of(program, symbol), usize::from(is_dynamic));
        // A dynamic variable has the same offset in all kernels.
        let common = kernels.iter().map(|it| ends[*it][1]).max().unwrap_or(0);
        for kernel in kernels {
            ends[kernel][part] = append(if is_dynamic { common } else { ends[kernel][0] }, &symbol);
        }
        _ = match is_dynamic {
            true => writeln!(
                out,
                "#define {symbol} (local_memory + {})",
                common.next_multiple_of(align)
            ),
            false => writeln!(out, "__shared__ __align__({align}) u8 {symbol}[{size}];"),
        };
    }
    let sizes = |[fixed, dynamic]: [usize; 2]| {
        let dynamic = (dynamic as u32).next_multiple_of(LOCAL_ALIGNMENT);
        LocalSizes {
            total: dynamic.saturating_add(fixed as u32),
            dynamic,
        }
    };
    ends.into_iter().map(sizes).collect()
}
