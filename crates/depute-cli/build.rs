//! Gives a release build the linker options that make the binary start sooner and take less memory.
//!
//! Linkers and C libraries differ in what they take. So an option is used only if a small program links and runs with it.

use std::{
    env, fs,
    path::Path,
    process::{Command, Stdio},
};

/// It puts the code that every run needs side by side, so that the system maps few pages of the rest.
const LINKER_SCRIPT: &str = "hot-code.ld";
/// It saves reading 2 MB of relocations at every start. glibc's loader knows it from version 2.36.
const PACK_RELOCATIONS: &str = "-Wl,-z,pack-relative-relocs";

fn main() {
    println!("cargo::rerun-if-changed={LINKER_SCRIPT}");
    let is_for_this_machine = variable("HOST") == variable("TARGET");
    let is_for_linux = variable("CARGO_CFG_TARGET_OS") == "linux";
    if variable("PROFILE") != "release" || !is_for_this_machine || !is_for_linux {
        return;
    }

    let crate_folder = variable("CARGO_MANIFEST_DIR");
    let mut options = vec![format!("-T{crate_folder}/{LINKER_SCRIPT}")];
    if !is_for_an_archive() {
        options.push(PACK_RELOCATIONS.into());
    }
    for option in options {
        if works(&option) {
            println!("cargo::rustc-link-arg-bins={option}");
        }
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// An archive must run on older systems too. Cargo names a profile of our own only in the path of its output.
fn is_for_an_archive() -> bool {
    variable("OUT_DIR").contains("/dist/build/")
}

/// Whether an empty program links with this option, by the user's linker and flags, and then runs.
fn works(option: &str) -> bool {
    let program = Path::new(&variable("OUT_DIR")).join("trial");
    let source = program.with_extension("rs");
    if fs::write(&source, "fn main() {}").is_err() {
        return false;
    }

    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(&source).arg("-o").arg(&program);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    rustc.arg(format!("-Clink-arg={option}"));
    succeeds(rustc) && succeeds(Command::new(program))
}

fn succeeds(mut command: Command) -> bool {
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status();
    status.is_ok_and(|status| status.success())
}
