//! Packs the binary's relocations where the system can load them, which saves reading 2 MB at every start.

use std::{env, process::Command};

/// The first version of glibc whose loader knows packed relocations.
const FIRST_GLIBC: [u32; 2] = [2, 36];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // This machine's glibc says nothing about another's.
    let is_for_this_machine = env::var("HOST") == env::var("TARGET");
    if is_for_this_machine && glibc_version().is_some_and(|version| version >= FIRST_GLIBC) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_version() -> Option<[u32; 2]> {
    let output = Command::new("getconf")
        .arg("GNU_LIBC_VERSION")
        .output()
        .ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    let mut numbers = text.trim().strip_prefix("glibc ")?.split('.');
    Some([numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?])
}
