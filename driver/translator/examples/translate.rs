//! Prints the CUDA C++ for the SPIR-V files on the command line, which are linked together.

use std::{env, fs};

use zepi_translator::{Input, translate};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files = env::args_os()
        .skip(1)
        .map(fs::read)
        .collect::<Result<Vec<_>, _>>()?;
    let inputs = Vec::from_iter(files.iter().map(|spirv| Input {
        spirv,
        constants: &[],
    }));
    print!("{}", translate(&inputs)?.source);
    Ok(())
}
