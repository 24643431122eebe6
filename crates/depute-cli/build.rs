//! Packs the binary's relocations where the system can load them, which saves reading 2 MB at every start.

use std::{env, process::Command};

/// The first version of glibc whose loader knows packed relocations.
const FIRST_GLIBC: [u32; 2] = [2, 36];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // This machine's glibc says nothing about another's.
    let is_for_this_machine = env::var("HOST") == env::var("TARGET");
    if is_for_this_machine
        && !is_for_an_archive()
        && glibc_version().is_some_and(|version| version >= FIRST_GLIBC)
    {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

/// An archive must run on older systems too. Cargo names a profile of our own only in the path of its output.
fn is_for_an_archive() -> bool {
    env::var("OUT_DIR").is_ok_and(|folder| folder.contains("/dist/build/"))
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
