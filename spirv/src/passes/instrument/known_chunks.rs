//! The function through which a kernel reads. It skips the check on [`KnownChunks`], which makes the
//! reads of a loop over the same data many times faster.
//!
//! [`KnownChunks`]: crate::checks::KnownChunks

use rspirv::spirv::{FunctionControl, Op, StorageClass};

use crate::builder::Builder;
use crate::checks::{CHUNK_BITS, KNOWN_CHUNK_BITS, TAG_BITS};
use crate::instruction::Instruction;

/// Emits the function `id`. It takes the launch, and then the arguments of the function `access`.
pub fn define(builder: &mut Builder, id: u32, access: u32) {
    let (long, boolean) = (builder.integer(64), builder.ty(Op::TypeBool, &[]));
    let function_type = builder.ty(Op::TypeFunction, &[long; 7]);
    let pointer_type = builder.ty(
        Op::TypePointer,
        &[StorageClass::CrossWorkgroup as u32, long],
    );
    let [entry, known, unknown] = [(); 3].map(|()| builder.id());
    let push = |builder: &mut Builder, op, operands: &[u32]| {
        builder.code.push(Instruction::new(op, operands))
    };
    let with = |builder: &mut Builder, op, value, constant: u32| {
        let constant = builder.constant(constant.into());
        builder.emit_long(op, &[value, constant])
    };
    push(
        builder,
        Op::Function,
        &[long, id, FunctionControl::INLINE.bits(), function_type],
    );
    let [launch, arguments @ ..] = [(); 6].map(|()| builder.emit_long(Op::FunctionParameter, &[]));
    let address = arguments[0];

    push(builder, Op::Label, &[entry]);
    let chunk = with(builder, Op::ShiftRightLogical, address, CHUNK_BITS);
    let index = with(builder, Op::BitwiseAnd, chunk, (1 << KNOWN_CHUNK_BITS) - 1);
    let table = builder.emit(Op::ConvertUToPtr, pointer_type, &[launch]);
    let place = builder.emit(Op::InBoundsPtrAccessChain, pointer_type, &[table, index]);
    let tag = with(builder, Op::ShiftRightLogical, chunk, KNOWN_CHUNK_BITS);
    let stored = builder.emit_long(Op::Load, &[place]);
    let untagged = builder.emit_long(Op::BitwiseXor, &[stored, tag]);
    let (mismatch, zero) = (
        with(builder, Op::BitwiseAnd, untagged, (1 << TAG_BITS) - 1),
        builder.constant(0),
    );
    let is_known = builder.emit(Op::IEqual, boolean, &[mismatch, zero]);
    push(builder, Op::BranchConditional, &[is_known, known, unknown]);

    push(builder, Op::Label, &[known]);
    let offset = with(
        builder,
        Op::ShiftRightArithmetic,
        untagged,
        TAG_BITS - CHUNK_BITS,
    );
    let moved = builder.emit_long(Op::IAdd, &[address, offset]);
    push(builder, Op::ReturnValue, &[moved]);

    push(builder, Op::Label, &[unknown]);
    let checked = builder.emit_long(Op::FunctionCall, &[&[access][..], &arguments].concat());
    push(builder, Op::ReturnValue, &[checked]);
    push(builder, Op::FunctionEnd, &[]);
}
