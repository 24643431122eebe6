//! Writes the linker script that puts the code which every run needs side by side.
//!
//! Linux maps a binary in pieces of 64 KiB or more. A run calls about a seventh of the code, but without the script that
//! is spread over most of the pieces. A stale script does no harm, and only saves less.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fmt::Write,
    sync::LazyLock,
};

use anyhow::{Result, ensure};
use depute_testkit::{Reply, Request, Server, World};
use regex::Regex;
use serde_json::json;
use xshell::{Shell, cmd};

use crate::workspace::{self, find_program};

const SCRIPT: &str = "crates/depute-cli/hot-code.ld";
/// More than run at once, so that some wait.
const CHILDREN: usize = 40;

/// A line of LLD's map that places a section of code. It has the object file and the section's name.
static SECTION_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"([^/]+):\((\.text\.\S+)\)$"));
/// The crate in the name of one of Rust's object files.
static CRATE_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"-[0-9a-f]+\.(\w+)\.\w+-cgu"));
/// The hash that ends a symbol's name in Rust's older mangling.
static SYMBOL_HASH: LazyLock<Regex> = LazyLock::new(|| pattern(r"17h[0-9a-f]{16}E.*"));
/// The hash of a crate within a symbol's name in the newer mangling, which the standard library has.
static CRATE_HASH: LazyLock<Regex> = LazyLock::new(|| pattern(r"Cs[0-9A-Za-z]{10,11}_"));

#[expect(clippy::expect_used, reason = "the patterns are constants")]
fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// Builds a release binary, notes which functions a delegation calls, and writes the script anew.
pub(crate) fn update(sh: &Shell) -> Result<()> {
    find_program("valgrind", "install it, since it tells which functions run")?;
    let scratch = tempfile::tempdir()?;
    let map = scratch.path().join("map");
    let map_option = format!("-Clink-arg=-Wl,-Map={},--no-demangle", map.display());
    cmd!(
        sh,
        "cargo rustc --locked --release -p depute-cli --bin depute -- -Cstrip=none {map_option}"
    )
    .run()?;
    let depute = workspace::metadata(sh)?
        .target_directory
        .join("release/depute");

    let profile = profile_a_delegation(depute.as_str())?;
    let sections = hot_sections(&sh.read_file(map)?, &called_functions(&profile));
    ensure!(
        !sections.is_empty(),
        "the linker's map has no function that ran; this task needs LLD, which Rust uses on x86-64 Linux"
    );
    sh.write_file(SCRIPT, script(&sections))?;
    println!("Wrote {SCRIPT}.");
    Ok(())
}

/// Runs a main agent whose children read a file, and returns callgrind's profile.
fn profile_a_delegation(depute: &str) -> Result<String> {
    let server = Server::start(|request: &Request| match (request.task(), request.turn()) {
        ("go", 0) => Reply::spawns("explore", vec!["child"; CHILDREN]),
        ("child", 0) => Reply::call("read_file", json!({"path": "notes.txt"})),
        _ => Reply::text("Done."),
    });
    let world = World::new().with_anthropic(&server);
    world.write(
        "notes.txt",
        "A line of notes, with a URL: https://example.com/?a=1.\n".repeat(40),
    );
    world.agent("reviewer", "tools: [read_file, grep]");
    world.settings("[sandbox]\nnetwork = false\n");
    world.sh("git init --quiet");

    let profile = world.root.join("profile");
    let arguments = [
        "--tool=callgrind",
        "--demangle=no",
        "--compress-strings=no",
        &format!("--callgrind-out-file={profile}"),
        depute,
        "run",
        "go",
    ];
    let output = world.command("valgrind", &arguments).output()?;
    ensure!(
        output.status.success(),
        "the run failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(std::fs::read_to_string(profile)?)
}

/// The symbols of the functions in a profile. Callgrind marks a recursive call as `name'2`.
fn called_functions(profile: &str) -> HashSet<&str> {
    let names = profile.lines().filter_map(|line| line.strip_prefix("fn="));
    names.filter_map(|name| name.split('\'').next()).collect()
}

/// The patterns of the sections that hold the `called` functions, by the pattern of their object files.
///
/// Hashes change with every build, so a pattern has a wildcard in their place. It then matches every instance of a
/// generic function, which is why it is held to one crate.
fn hot_sections(map: &str, called: &HashSet<&str>) -> BTreeMap<String, BTreeSet<String>> {
    let mut sections = BTreeMap::<_, BTreeSet<_>>::new();
    // The map lists a section's symbols after it. There are several where the compiler has merged equal functions.
    let mut current = None;
    for line in map.lines() {
        if line.ends_with(')') {
            current = SECTION_LINE.captures(line);
            continue;
        }
        let symbol = line.rsplit(' ').next().unwrap_or_default();
        let Some(section) = current.as_ref().filter(|_| called.contains(symbol)) else {
            continue;
        };
        let (_, [file, name]) = section.extract();
        let files = match CRATE_NAME.captures(file) {
            Some(found) => format!("*.{}.*.rcgu.o", &found[1]),
            None => "*".to_owned(),
        };
        let name = SYMBOL_HASH.replace(name, "17h*");
        let name = CRATE_HASH.replace_all(&name, "Cs*_");
        sections.entry(files).or_default().insert(name.into_owned());
    }
    sections
}

fn script(sections: &BTreeMap<String, BTreeSet<String>>) -> String {
    let mut script = String::from(
        "/* The functions that every run calls, by crate. `cargo xtask hot-code` writes this file. */\n\
         SECTIONS { .text.hot : {\n",
    );
    for (files, names) in sections {
        let _ = writeln!(script, "{files}(");
        for name in names {
            let _ = writeln!(script, " {name}");
        }
        script.push_str(")\n");
    }
    script + "} } INSERT BEFORE .text;\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_called_functions_are_listed_and_without_their_hashes() {
        let map = "\
            1 1 4 16 /t/libtokio-1f.rlib(tokio-1f.tokio.9a-cgu.0.rcgu.o):(.text._ZN5tokio4poll17h0123456789abcdefE)\n\
            1 1 4 1 _ZN5tokio4poll17h0123456789abcdefE\n\
            1 1 4 1 same_as_poll\n\
            5 5 4 16 /t/libtokio-1f.rlib(tokio-1f.tokio.9a-cgu.0.rcgu.o):(.text._ZN5tokio4idle17h0123456789abcdefE)\n\
            5 5 4 1 _ZN5tokio4idle17h0123456789abcdefE\n\
            9 9 4 16 /t/shim.o:(.text._RNvCsjrHSEGnQ3l9_3std4grow)\n\
            9 9 4 1 _RNvCsjrHSEGnQ3l9_3std4grow\n";
        let profile = "fn=same_as_poll'2\n0 5\nfn=_RNvCsjrHSEGnQ3l9_3std4grow\n";
        let script = script(&hot_sections(map, &called_functions(profile)));
        let expected = "{\n*(\n .text._RNvCs*_3std4grow\n)\n\
            *.tokio.*.rcgu.o(\n .text._ZN5tokio4poll17h*\n)\n}";
        assert!(script.contains(expected), "{script}");
    }
}
