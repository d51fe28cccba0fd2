//! A private installation of zepi, and checks of what a command prints.

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

pub const ADAPTER: &str = "libur_adapter_zepi.so";
pub const ADAPTERS: &str = "UR_ADAPTERS_FORCE_LOAD";
pub const LIBRARIES: [&str; 4] = [
    "libzepi_audit.so",
    "libpi_level_zero.so",
    ADAPTER,
    "libze_zepi.so",
];

pub fn given(variable: &str) -> PathBuf {
    let value = env::var_os(variable);
    (value.unwrap_or_else(|| panic!("{variable} is not set: use `cargo xtask test`"))).into()
}

/// A library of DPC++ 2024.2.
pub fn of_toolchain(name: &str) -> PathBuf {
    given("ZEPI_TOOLCHAIN").join("lib").join(name)
}

pub const OPENCL: &str = "intel-ocl-cpu/libintelocl.so";

pub fn bare(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    (command.env_clear().env("PATH", "/usr/bin:/bin"))
        .env("ZEPI_ZE_LOADER", given("ZEPI_ZE_LOADER"));
    command
}

/// A copy of the command and its libraries, in a folder of its own.
pub struct Installation {
    pub scratch: TempDir,
    pub folder: PathBuf,
}

impl Installation {
    pub fn new() -> Self {
        Self::in_folder("my tools")
    }

    pub fn in_folder(name: &str) -> Self {
        let scratch = TempDir::new().unwrap();
        let folder = scratch.path().canonicalize().unwrap().join(name);
        fs::create_dir_all(&folder).unwrap();
        // Copied by a child process. If this process had the file open for writing, another test's
        // fork could inherit the descriptor, and running the file would fail with ETXTBSY.
        let copied = (Command::new("cp").arg(env!("CARGO_BIN_EXE_zepi")))
            .args(LIBRARIES.map(|name| given("ZEPI_TEST_LIBS").join(name)))
            .arg(&folder)
            .status();
        assert!(copied.unwrap().success());
        Self { scratch, folder }
    }

    /// `zepi ARGUMENTS`, with nothing in the environment but a loader.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = bare(self.folder.join("zepi"));
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, options: &str) -> Command {
        self.command(&format!("run {options} --"))
    }

    /// Writes a file in the scratch folder.
    pub fn file(&self, name: &str, text: &str) -> PathBuf {
        let path = self.scratch.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// Makes a symbolic link in the scratch folder.
    pub fn link(&self, name: &str, target: impl AsRef<Path>) -> PathBuf {
        let path = self.scratch.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        symlink(target, &path).unwrap();
        path
    }

    /// A mock `libze_loader.so.1` in the scratch folder that finds no driver, as a loader that is
    /// too old for zepi's does.
    pub fn old_loader(&self) -> PathBuf {
        self.library(
            "libze_loader.so.1",
            "int zeInit(int flags) { return 0x78000001; }",
        )
    }

    /// A shell that evaluates `zepi env OPTIONS` and, if that succeeds, runs `script`.
    pub fn shell(&self, options: &str, script: &str) -> Command {
        let mut shell = bare("sh");
        shell
            .arg("-c")
            .arg(format!(r#"eval "$("$0" env {options})" && {script}"#));
        shell
            .arg(self.folder.join("zepi"))
            .current_dir(&self.scratch);
        shell
    }

    pub fn null(&self) -> Command {
        self.run("--driver null")
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.join(name).display().to_string()
    }

    /// Compiles C into the scratch folder.
    pub fn compile(&self, name: &str, source: &str, flags: &[&str]) -> PathBuf {
        let (input, output) = (self.folder.join("input.c"), self.scratch.path().join(name));
        fs::write(&input, source).unwrap();
        let mut cc = Command::new("cc");
        cc.env_remove("LD_LIBRARY_PATH");
        let status = cc.arg(input).args(flags).arg("-o").arg(&output).status();
        assert!(status.unwrap().success());
        output
    }

    /// A program that opens the library named by its argument, and says which file it got.
    pub fn opener(&self) -> PathBuf {
        let source = r#"
            #define _GNU_SOURCE
            #include <dlfcn.h>
            #include <link.h>
            #include <stdio.h>
            int main(int count, char **arguments) {
              void *library = dlopen(arguments[1], RTLD_NOW);
              struct link_map *map;
              if (library) dlinfo(library, RTLD_DI_LINKMAP, &map);
              puts(library ? map->l_name : "nothing");
            }"#;
        self.compile("opener", source, &["-ldl"])
    }

    pub fn library(&self, name: &str, source: &str) -> PathBuf {
        self.compile(name, source, &["-shared", "-fPIC"])
    }
}

/// Standard output and standard error of a command that ends with `status`.
#[track_caller]
pub fn ended(command: &mut Command, status: i32) -> (String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).trim_end().to_owned();
    assert_eq!(output.status.code(), Some(status), "{output:?}");
    (text(&output.stdout), text(&output.stderr))
}

/// Checks that a command succeeds with nothing on stderr, and returns its output.
#[track_caller]
pub fn printed(command: &mut Command) -> String {
    let (output, complaints) = ended(command, 0);
    assert_eq!(complaints, "");
    output
}

/// Checks that zepi names `cause` and never starts the program.
#[track_caller]
pub fn refuses(command: &mut Command, status: i32, cause: &str) {
    let (output, complaint) = ended(command.args(["echo", "ran"]), status);
    assert!(complaint.contains(cause), "{complaint}");
    assert_eq!(output, "");
}
