//! Translates the SPIR-V of the SYCL test programs to CUDA C++, and compiles that with NVRTC.
//! No GPU is needed.

use std::collections::BTreeSet;
use std::fs;
use std::panic::catch_unwind;

use zepi_tests::sycl::for_any_device;
use zepi_tests::toolchain::nvrtc;
use zepi_translator::nvrtc::{Compiler, Nvrtc};
use zepi_translator::{Input, PRELUDE, Translation, translate};

use crate::program::{Runtime, compile_once};

const H100: u32 = 90;
/// The oldest GPU that the `cuda` driver supports, and one for which NVRTC uses a newer LLVM.
const OTHER_GPUS: [u32; 2] = [70, 120];

/// Returns the SPIR-V modules of a program, which the SYCL runtime dumps as the program starts.
fn modules_of(runtime: Runtime, program: &'static str) -> BTreeSet<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let mut command = runtime.command(compile_once(runtime, program));
    command.arg("no_such_case").current_dir(&folder);
    command.envs([
        ("SYCL_DUMP_IMAGES", "1"),
        ("ONEAPI_DEVICE_SELECTOR", "cuda:*"),
    ]);
    command.output().unwrap();
    let files = fs::read_dir(&folder).unwrap().map(|it| it.unwrap().path());
    let files = files.filter(|path| path.extension().is_some_and(|it| it == "spv"));
    let modules = BTreeSet::from_iter(files.map(|path| fs::read(path).unwrap()));
    assert!(!modules.is_empty(), "{program} has no SPIR-V");
    modules
}

/// Returns the device libraries that the SYCL runtime would link with `module` for its imports.
fn libraries_for(runtime: Runtime, module: &[u8]) -> Vec<Vec<u8>> {
    let imports = zepi_spirv::read(module).unwrap().imports;
    if imports.is_empty() {
        return Vec::new();
    }
    ([
        "cassert",
        "cmath",
        "cmath-fp64",
        "complex",
        "complex-fp64",
        "cstring",
    ]
    .iter())
    .map(|name| runtime.installed(&format!("lib/libsycl-fallback-{name}.spv")))
    .map(|path| fs::read(path).unwrap())
    .filter(|library| {
        let exports = zepi_spirv::read(library).unwrap().exports;
        imports.iter().any(|name| exports.contains(name))
    })
    .collect()
}

fn translated<'a>(modules: impl IntoIterator<Item = &'a Vec<u8>>) -> Result<Translation, String> {
    let inputs = modules.into_iter().map(|spirv| Input {
        spirv,
        constants: &[],
    });
    translate(&Vec::from_iter(inputs))
}

fn compiler() -> Compiler {
    // SAFETY: the path is that of the NVRTC which the toolchain set-up fetched.
    Compiler::new(unsafe { Nvrtc::open(&nvrtc()) }.unwrap(), None)
}

#[track_caller]
fn compiles(runtime: Runtime, program: &'static str, gpu: u32) {
    let compiler = compiler();
    for module in modules_of(runtime, program) {
        let libraries = libraries_for(runtime, &module);
        let translation = translated([&module].into_iter().chain(&libraries));
        let translation = translation.unwrap_or_else(|log| panic!("{program}: {log}"));
        let code = compiler.compile(&translation.source, gpu, &[]);
        let code = code.unwrap_or_else(|log| panic!("{program}: {log}"));
        for kernel in zepi_spirv::read(&module).unwrap().kernels {
            let symbol = translation.kernels[&kernel.name].symbol.as_bytes();
            let is_there = code.windows(symbol.len()).any(|it| it == symbol);
            assert!(is_there, "{program}: the code lacks {}", kernel.name);
        }
    }
}

fn every_module_without_images_compiles(runtime: Runtime) {
    let mut others = vec![
        "assertion",
        "devices",
        "mistakes",
        "separate_globals",
        "traced",
    ];
    if runtime == Runtime::Ur {
        others.extend(["mpi_stencil", "two_backends"]);
    }
    let programs = for_any_device(runtime).into_iter().chain(others);
    // The program `queries` has no kernels.
    for program in programs.filter(|it| *it != "queries") {
        compiles(runtime, program, H100);
    }
}

fn images_are_refused_by_name(runtime: Runtime) {
    let modules = modules_of(runtime, "images");
    let logs = Vec::from_iter(modules.iter().filter_map(|it| translated([it]).err()));
    assert!(!logs.is_empty());
    for log in logs {
        let is_named = ["OpTypeImage", "OpTypeSampler"]
            .iter()
            .any(|it| log.contains(it));
        assert!(is_named && log.contains("is not supported"), "{log}");
    }
}

through_both!(
    every_module_without_images_compiles,
    images_are_refused_by_name
);

#[test]
fn the_output_compiles_for_older_and_newer_gpus() {
    for gpu in OTHER_GPUS {
        compiles(Runtime::Pi, "groups", gpu);
    }
}

/// The prelude's `load` says why.
#[test]
fn vectors_are_not_loaded_with_the_instruction_that_nvrtc_miscompiles() {
    // A GPU that is newer than NVRTC gets PTX.
    const FUTURE_GPU: u32 = 990;
    let modules = modules_of(Runtime::Ur, "unusual_kernels");
    let sources = modules.iter().filter_map(|it| translated([it]).ok());
    let mut sources = sources.map(|it| it.source);
    let source = sources.find(|it| it.contains("load<Vector<u8, 8>, 8>"));
    let ptx = compiler()
        .compile(&source.unwrap(), FUTURE_GPU, &[])
        .unwrap();
    let ptx = String::from_utf8(ptx).unwrap();
    let loads = Vec::from_iter(ptx.split_whitespace().filter(|it| it.starts_with("ld.")));
    assert!(!loads.is_empty());
    assert_eq!(loads.iter().find(|it| it.ends_with(".v4.u16")), None);
}

#[test]
fn the_expected_outputs_of_the_translators_own_tests_compile() {
    let folder = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../driver/translator/tests/golden"
    );
    let files = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let files = Vec::from_iter(files.filter(|path| path.extension().is_some_and(|it| it == "cu")));
    assert!(!files.is_empty());
    for file in files {
        let source = PRELUDE.to_owned() + &fs::read_to_string(&file).unwrap();
        let code = compiler().compile(&source, H100, &[]);
        code.unwrap_or_else(|log| panic!("{}: {log}", file.display()));
    }
}

/// Makes one random change of the kinds that a corrupt file or a faulty compiler would cause.
fn damage(words: &mut Vec<u32>, random: &mut fastrand::Rng) {
    let (at, other) = (random.usize(..words.len()), random.usize(..words.len()));
    match random.u32(..16) {
        0 => words.truncate(at.max(1)),
        1 => words.swap(at, other),
        2..5 => words[at] ^= 1 << random.u32(..32),
        5..7 => words[at] = random.choice([0, 1, 1 << 16, 1 << 31, u32::MAX]).unwrap(),
        // Replacing the low half changes an id, a small literal, or an opcode but not its length.
        7..13 => words[at] = words[at] & !0xFFFF | words[other] & 0xFFFF,
        _ => words[at] = words[at].wrapping_add_signed(random.i32(-3..=3)),
    }
}

#[test]
fn a_damaged_module_never_panics() {
    let programs = ["kernels", "programs", "device_global"];
    let modules = Vec::from_iter(programs.iter().flat_map(|it| modules_of(Runtime::Pi, it)));
    let small = Vec::from_iter(modules.iter().filter(|it| it.len() < 16 << 10));
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let module = zepi_spirv::parse(random.choice(&small).unwrap());
        let mut words = module.unwrap().assemble();
        (0..random.u32(1..4)).for_each(|_| damage(&mut words, &mut random));
        let bytes = bytemuck::cast_slice(&words).to_vec();
        match catch_unwind(|| translated([&bytes])) {
            Ok(Ok(_)) => accepted += 1,
            Ok(Err(log)) => refused += usize::from(!log.is_empty()),
            Err(_) => panic!("seed {seed} panics"),
        }
    }
    assert_eq!(accepted + refused, 2000, "a log is empty");
    assert!(accepted > 100 && refused > 500, "{accepted} and {refused}");
}
