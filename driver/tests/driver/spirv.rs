//! The SPIR-V modules that the tests run.

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, InsertPoint, Instruction, Operand};
use rspirv::spirv::*;

/// A module under construction, with the types that most kernels need.
struct Module {
    b: Builder,
    int: Word,
    long: Word,
    /// To an `int` in global memory.
    pointer: Word,
}

impl Module {
    fn new() -> Self {
        use Capability::*;
        let mut b = Builder::new();
        b.set_version(1, 0);
        for capability in [
            Addresses,
            Linkage,
            Kernel,
            Int8,
            Int64,
            ImageBasic,
            SubgroupDispatch,
        ] {
            b.capability(capability);
        }
        b.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
        let (int, long) = (b.type_int(32, 0), b.type_int(64, 0));
        let pointer = b.type_pointer(None, StorageClass::CrossWorkgroup, int);
        Self {
            b,
            int,
            long,
            pointer,
        }
    }

    fn linkage(&mut self, id: Word, name: &str, linkage: LinkageType) {
        let operands = [
            Operand::LiteralString(name.into()),
            Operand::LinkageType(linkage),
        ];
        self.b.decorate(id, Decoration::LinkageAttributes, operands);
    }

    fn number(&mut self, value: u32) -> Word {
        self.b.constant_bit32(self.int, value)
    }

    fn load(&mut self, from: Word) -> Word {
        self.b
            .load(self.int, None, from, Some(MemoryAccess::VOLATILE), [])
            .unwrap()
    }

    fn store(&mut self, to: Word, value: Word) {
        self.b.store(to, value, None, []).unwrap();
    }

    fn begin(&mut self, result: Word, parameters: &[Word]) -> Word {
        let kind = self.b.type_function(result, parameters.iter().copied());
        self.b
            .begin_function(result, None, FunctionControl::NONE, kind)
            .unwrap()
    }

    fn kernel<const N: usize>(
        &mut self,
        name: &str,
        parameters: [Word; N],
        body: impl FnOnce(&mut Self, [Word; N]),
    ) -> Word {
        let void = self.b.type_void();
        let function = self.begin(void, &parameters);
        let arguments = parameters.map(|kind| self.b.function_parameter(kind).unwrap());
        self.b.begin_block(None).unwrap();
        body(self, arguments);
        self.b.ret().unwrap();
        self.b.end_function().unwrap();
        self.b
            .entry_point(ExecutionModel::Kernel, function, name, []);
        function
    }

    fn finish(self) -> Vec<u8> {
        let words = self.b.module().assemble();
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }
}

/// The id of the specialisation constant that `constant` stores. Its default is 5.
pub const CONSTANT_ID: u32 = 42;

/// - `digit(int *p, int d)`: `*p = *p * 10 + d`
/// - `spin(int *started, int *go)`: sets `*started`, and returns once `*go` is set
/// - `ids(int *p)`: `p[i] = i`, for each global id
/// - `record(struct { char; long; } s, local int *l, int *p)`: copies `s` to `*p`, through `l`
/// - `constant(int *p)`: stores a specialisation constant
/// - `shaped()`: requires groups of 16 by 2 by 1, and sub-groups of 8
/// - `sample(image2d, sampler, float4 *p)`: stores the pixel at (9, 1)
pub fn kernels() -> Vec<u8> {
    let mut m = Module::new();
    let (int, long, pointer) = (m.int, m.long, m.pointer);

    m.kernel("digit", [pointer, int], |m, [p, digit]| {
        let (old, ten) = (m.load(p), m.number(10));
        let shifted = m.b.i_mul(int, None, old, ten).unwrap();
        let new = m.b.i_add(int, None, shifted, digit).unwrap();
        m.store(p, new);
    });

    m.kernel("spin", [pointer, pointer], |m, [started, go]| {
        let (zero, one, boolean) = (m.number(0), m.number(1), m.b.type_bool());
        let (again, done) = (m.b.id(), m.b.id());
        m.store(started, one);
        m.b.branch(again).unwrap();
        m.b.begin_block(Some(again)).unwrap();
        let flag = m.load(go);
        let is_clear = m.b.i_equal(boolean, None, flag, zero).unwrap();
        m.b.branch_conditional(is_clear, again, done, []).unwrap();
        m.b.begin_block(Some(done)).unwrap();
    });

    let triple = m.b.type_vector(long, 3);
    let input = m.b.type_pointer(None, StorageClass::Input, triple);
    let global_id = m.b.variable(input, None, StorageClass::Input, None);
    m.b.decorate(
        global_id,
        Decoration::BuiltIn,
        [Operand::BuiltIn(BuiltIn::GlobalInvocationId)],
    );
    m.linkage(
        global_id,
        "__spirv_BuiltInGlobalInvocationId",
        LinkageType::Import,
    );
    m.kernel("ids", [pointer], |m, [p]| {
        let ids = m.b.load(triple, None, global_id, None, []).unwrap();
        let id = m.b.composite_extract(long, None, ids, [0]).unwrap();
        let place =
            m.b.in_bounds_ptr_access_chain(pointer, None, p, id, [])
                .unwrap();
        let value = m.b.u_convert(int, None, id).unwrap();
        m.store(place, value);
    });

    let byte = m.b.type_int(8, 0);
    let record = m.b.type_struct([byte, long]);
    let by_value = m.b.type_pointer(None, StorageClass::Function, record);
    let local = m.b.type_pointer(None, StorageClass::Workgroup, int);
    m.kernel("record", [by_value, local, pointer], |m, [s, l, p]| {
        m.b.decorate(
            s,
            Decoration::FuncParamAttr,
            [FunctionParameterAttribute::ByVal.into()],
        );
        let whole = m.b.load(record, None, s, None, []).unwrap();
        let member = m.b.composite_extract(long, None, whole, [1]).unwrap();
        let narrowed = m.b.u_convert(int, None, member).unwrap();
        m.store(l, narrowed);
        let value = m.load(l);
        m.store(p, value);
    });

    let constant = m.b.spec_constant_bit32(int, 5);
    m.b.decorate(
        constant,
        Decoration::SpecId,
        [Operand::LiteralBit32(CONSTANT_ID)],
    );
    m.kernel("constant", [pointer], |m, [p]| m.store(p, constant));

    let shaped = m.kernel("shaped", [], |_, []| {});
    m.b.execution_mode(shaped, ExecutionMode::LocalSize, [16, 2, 1]);
    m.b.execution_mode(shaped, ExecutionMode::SubgroupSize, [8]);

    let (void, float, sampler) = (
        m.b.type_void(),
        m.b.type_float(32, None),
        m.b.type_sampler(),
    );
    let image = m.b.type_image(
        void,
        Dim::Dim2D,
        0,
        0,
        0,
        0,
        ImageFormat::Unknown,
        Some(AccessQualifier::ReadOnly),
    );
    let (pair, pixel, sampled) = (
        m.b.type_vector(int, 2),
        m.b.type_vector(float, 4),
        m.b.type_sampled_image(image),
    );
    let to_pixel = m.b.type_pointer(None, StorageClass::CrossWorkgroup, pixel);
    let coordinates = [m.number(9), m.number(1)];
    let (place, level) = (
        m.b.constant_composite(pair, coordinates),
        m.b.constant_bit32(float, 0),
    );
    m.kernel(
        "sample",
        [image, sampler, to_pixel],
        |m, [image, sampler, p]| {
            let both = m.b.sampled_image(sampled, None, image, sampler).unwrap();
            let value = m.b.image_sample_explicit_lod(
                pixel,
                None,
                both,
                place,
                ImageOperands::LOD,
                [Operand::IdRef(level)],
            );
            m.store(p, value.unwrap());
        },
    );
    m.finish()
}

/// Exports the global `int counter = 7` and `int next()`, which adds one to it and returns it.
/// The kernel `own(int *p)` stores `next()`.
pub fn exporter() -> Vec<u8> {
    let mut m = Module::new();
    let (seven, one) = (m.number(7), m.number(1));
    let counter =
        m.b.variable(m.pointer, None, StorageClass::CrossWorkgroup, Some(seven));
    m.linkage(counter, "counter", LinkageType::Export);
    let next = m.begin(m.int, &[]);
    m.linkage(next, "next", LinkageType::Export);
    m.b.capability(Capability::IndirectReferencesINTEL);
    m.b.extension("SPV_INTEL_function_pointers");
    m.b.decorate(next, Decoration::ReferencedIndirectlyINTEL, []);
    m.b.begin_block(None).unwrap();
    let old = m.load(counter);
    let new = m.b.i_add(m.int, None, old, one).unwrap();
    m.store(counter, new);
    m.b.ret_value(new).unwrap();
    m.b.end_function().unwrap();
    store_next(m, "own", next)
}

/// Imports `next`. The kernel `borrowed(int *p)` stores `next()`.
pub fn importer() -> Vec<u8> {
    let mut m = Module::new();
    let next = m.begin(m.int, &[]);
    m.linkage(next, "next", LinkageType::Import);
    m.b.end_function().unwrap();
    store_next(m, "borrowed", next)
}

/// The kernel `hinted(int *p)` stores 3, and promises groups of at most 8 by 4 by 2.
pub fn hinted() -> Vec<u8> {
    let mut m = Module::new();
    m.b.capability(Capability::KernelAttributesINTEL);
    m.b.extension("SPV_INTEL_kernel_attributes");
    let three = m.number(3);
    let kernel = m.kernel("hinted", [m.pointer], |m, [p]| m.store(p, three));
    m.b.execution_mode(kernel, ExecutionMode::MaxWorkgroupSizeINTEL, [8, 4, 2]);
    m.finish()
}

/// The kernel `assembled(int *p)` runs `text` as inline assembly, and stores 3.
pub fn assembled(text: &str) -> Vec<u8> {
    let mut m = Module::new();
    m.b.capability(Capability::AsmINTEL);
    m.b.extension("SPV_INTEL_inline_assembly");
    let (void, three) = (m.b.type_void(), m.number(3));
    let (kind, [target, code, call]) = (m.b.type_function(void, []), [(); 3].map(|()| m.b.id()));
    let triple = vec!["spir64-unknown-unknown".into()];
    let operands = vec![
        Operand::IdRef(kind),
        Operand::IdRef(target),
        text.into(),
        "".into(),
    ];
    m.b.module_mut().types_global_values.extend([
        Instruction::new(Op::AsmTargetINTEL, None, Some(target), triple),
        Instruction::new(Op::AsmINTEL, Some(void), Some(code), operands),
    ]);
    m.kernel("assembled", [m.pointer], |m, [p]| {
        let run = Instruction::new(
            Op::AsmCallINTEL,
            Some(void),
            Some(call),
            vec![Operand::IdRef(code)],
        );
        m.b.insert_into_block(InsertPoint::End, run).unwrap();
        m.store(p, three);
    });
    m.finish()
}

/// Well formed, but its kernel branches to a number.
pub fn senseless() -> Vec<u8> {
    let mut m = Module::new();
    m.kernel("senseless", [m.pointer], |m, [p]| {
        let number = m.load(p);
        m.b.branch(number).unwrap();
        m.b.begin_block(None).unwrap();
    });
    m.finish()
}

fn store_next(mut m: Module, name: &str, next: Word) -> Vec<u8> {
    m.kernel(name, [m.pointer], |m, [p]| {
        let value = m.b.function_call(m.int, None, next, []).unwrap();
        m.store(p, value);
    });
    m.finish()
}
