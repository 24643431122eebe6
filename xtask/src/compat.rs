//! Checks that the Rust code in a release's docs and examples compiles against today's crates.
//!
//! Each sample goes straight to `rustc`, with the libraries that `cargo check` left in the
//! workspace's target folder. A scratch package would resolve other features, and so build every
//! dependency again.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Artifact, Message, Metadata};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use xshell::{Shell, cmd};

use crate::workspace::{self, CHANGELOG};

/// A deliberate break, for which the changelog has an upgrade step.
///
/// The step is applied to the released code, which must then compile.
struct Exception {
    /// The released file that no longer compiles, such as `crates/depute-git/README.md`.
    file: &'static str,
    /// Words from the upgrade step, which the changelog must contain.
    upgrade_step: &'static str,
    /// The released code that the step replaces.
    old_code: &'static str,
    /// The code that the step puts in its place.
    new_code: &'static str,
}

const EXCEPTIONS: &[Exception] = &[Exception {
    file: "crates/depute-mcp-client/examples/conformance.rs",
    upgrade_step: "`depute_types::sync::Lock` is gone",
    old_code: "ToolKind, sync::Lock};",
    new_code: "ToolKind}; use parking_lot::Mutex as Lock;",
}];

/// The crates that a sample may use besides ours.
const THIRD_PARTY_CRATES: &[&str] = &[
    "camino",
    "parking_lot",
    "reqwest",
    "serde_json",
    "tempfile",
    "tokio",
];

/// A whole program, from an example or from a code block of the docs.
#[derive(Debug)]
struct Sample {
    file: String,
    /// The line of `file` on which the code starts.
    line: usize,
    code: String,
}

/// Compiles the samples of the commit that `released` names, and those of the last tag.
pub(crate) fn check(sh: &Shell) -> Result<()> {
    let metadata = workspace::metadata(sh)?;
    let released = metadata.workspace_metadata["released"]
        .as_str()
        .context("name the released commit as `released` under [workspace.metadata]")?;

    let mut samples = samples_at(sh, released)?;
    if let Some(tag) = workspace::last_tag(sh) {
        samples.extend(samples_at(sh, &tag)?);
    }
    apply_exceptions(&mut samples, EXCEPTIONS, &sh.read_file(CHANGELOG)?)?;

    let library_flags = check_libraries(sh, &metadata)?;
    let scratch = tempfile::tempdir()?;
    let mut broken = Vec::new();
    for sample in &samples {
        if let Some(errors) = compile_errors(sh, &sample.code, &library_flags, scratch.path())? {
            let place = format!("{}:{}", sample.file, sample.line);
            eprintln!("The released {place} no longer compiles:\n{errors}");
            broken.push(place);
        }
    }
    ensure!(
        broken.is_empty(),
        "released code must keep compiling (see \"Two promises\" in docs/contributing.md):\n  {}",
        broken.join("\n  ")
    );
    println!("All {} released samples compile.", samples.len());
    Ok(())
}

/// Reads every example, and every Rust block of the user docs, as they were at `revision`.
fn samples_at(sh: &Shell, revision: &str) -> Result<Vec<Sample>> {
    let files = cmd!(sh, "git ls-tree -r --name-only {revision}")
        .read()
        .with_context(|| format!("this clone lacks {revision}; run `git fetch --unshallow`"))?;
    let read = |file: &str| cmd!(sh, "git show {revision}:{file}").read();

    let mut samples = Vec::new();
    for file in files.lines() {
        let components: Vec<&str> = file.split('/').collect();
        match components[..] {
            ["crates", _, "examples", name] if name.ends_with(".rs") => samples.push(Sample {
                file: file.to_owned(),
                line: 1,
                code: read(file)?,
            }),
            ["README.md"] | ["crates", _, "README.md"] | ["docs", ..] if file.ends_with(".md") => {
                samples.extend(markdown_samples(file, &read(file)?));
            }
            _ => {}
        }
    }
    ensure!(!samples.is_empty(), "{revision} has no Rust samples");
    Ok(samples)
}

fn markdown_samples(file: &str, markdown: &str) -> Vec<Sample> {
    let mut samples = Vec::new();
    let mut events = Parser::new(markdown).into_offset_iter();
    while let Some((event, span)) = events.next() {
        let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) = event else {
            continue;
        };
        if !is_compiled_rust(&info) {
            continue;
        }
        let mut block = String::new();
        for (event, _) in events.by_ref() {
            match event {
                Event::Text(text) => block.push_str(&text),
                Event::End(TagEnd::CodeBlock) => break,
                _ => {}
            }
        }
        let fence_line = markdown[..span.start].matches('\n').count() + 1;
        samples.push(Sample {
            file: file.to_owned(),
            line: fence_line + 1,
            code: doctest_program(&block),
        });
    }
    samples
}

/// Whether a code fence's info string, such as `rust,no_run`, marks Rust that should compile.
fn is_compiled_rust(info: &str) -> bool {
    let words: Vec<&str> = info.split([',', ' ']).collect();
    words.contains(&"rust") && !words.contains(&"ignore") && !words.contains(&"compile_fail")
}

/// Makes a program of a code block as rustdoc does: it reveals hidden lines, and supplies `main`.
fn doctest_program(block: &str) -> String {
    let lines: Vec<&str> = block.lines().map(reveal_hidden_line).collect();
    let code = lines.join("\n");
    if code.contains("fn main(") {
        return code;
    }
    // The block may end in `Ok::<(), E>(())`, so that it can use `?`.
    format!("fn main() -> impl std::process::Termination {{ {code}\n}}")
}

fn reveal_hidden_line(line: &str) -> &str {
    match line.trim() {
        "#" => "",
        trimmed => trimmed.strip_prefix("# ").unwrap_or(line),
    }
}

fn apply_exceptions(
    samples: &mut [Sample],
    exceptions: &[Exception],
    changelog: &str,
) -> Result<()> {
    for exception in exceptions {
        let Exception {
            file,
            upgrade_step,
            old_code,
            new_code,
        } = exception;
        ensure!(
            changelog.contains(upgrade_step),
            "the exception for {file} needs an upgrade step in {CHANGELOG} that says: {upgrade_step}"
        );
        let mut applied = false;
        for sample in samples.iter_mut() {
            if sample.file == *file && sample.code.contains(old_code) {
                sample.code = sample.code.replace(old_code, new_code);
                applied = true;
            }
        }
        ensure!(
            applied,
            "the released {file} has no `{old_code}`; remove its exception"
        );
    }
    Ok(())
}

/// Runs `cargo check`, and returns the flags with which `rustc` finds the libraries it checked.
fn check_libraries(sh: &Shell, metadata: &Metadata) -> Result<Vec<String>> {
    // With these arguments, Cargo reuses the work of a contributor's usual check.
    let messages = cmd!(
        sh,
        "cargo check --quiet --workspace --all-targets --locked --message-format json-render-diagnostics"
    )
    .read()?;

    let mut flags = Vec::new();
    for message in Message::parse_stream(messages.as_bytes()) {
        let Message::CompilerArtifact(artifact) = message? else {
            continue;
        };
        // A library that a build script or a macro needs is built a second time, with an `.rlib`.
        let [rmeta] = &artifact.filenames[..] else {
            continue;
        };
        if !is_offered_to_samples(&artifact, metadata) {
            continue;
        }
        flags.push(format!("--extern={}={rmeta}", artifact.target.name));
        let folder = rmeta.parent().context("a library is in no folder")?;
        let search_flag = format!("-Ldependency={folder}");
        if !flags.contains(&search_flag) {
            flags.push(search_flag);
        }
    }
    Ok(flags)
}

fn is_offered_to_samples(artifact: &Artifact, metadata: &Metadata) -> bool {
    let is_library = artifact.target.is_lib() && !artifact.profile.test;
    let is_ours = metadata.workspace_members.contains(&artifact.package_id);
    is_library && (is_ours || THIRD_PARTY_CRATES.contains(&artifact.target.name.as_str()))
}

/// Type-checks a program, and returns what `rustc` said if that failed.
fn compile_errors(
    sh: &Shell,
    code: &str,
    library_flags: &[String],
    scratch: &Path,
) -> Result<Option<String>> {
    let output = cmd!(
        sh,
        "rustc - --edition 2024 --emit metadata --cap-lints allow --out-dir {scratch} {library_flags...}"
    )
    .stdin(code)
    .ignore_status()
    .output()?;
    if output.status.success() {
        return Ok(None);
    }
    Ok(Some(String::from_utf8_lossy(&output.stderr).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const RENAME: Exception = Exception {
        file: "README.md",
        upgrade_step: "`old` is now `new`",
        old_code: "old()",
        new_code: "new()",
    };

    fn readme_samples(block: &str) -> Vec<Sample> {
        markdown_samples("README.md", &format!("```rust\n{block}\n```\n"))
    }

    fn errors_of(block: &str) -> Option<String> {
        let scratch = tempfile::tempdir().unwrap();
        let code = doctest_program(block);
        compile_errors(&Shell::new().unwrap(), &code, &[], scratch.path()).unwrap()
    }

    #[test]
    fn only_rust_blocks_that_should_compile_are_samples() {
        let markdown = "```sh\nls\n```\n```rust,ignore\na\n```\n```rust,no_run\nb\n```\n";
        let samples = markdown_samples("README.md", markdown);
        let lines: Vec<usize> = samples.iter().map(|sample| sample.line).collect();
        assert_eq!(lines, [8]);
    }

    #[test]
    fn a_block_compiles_with_its_hidden_lines() {
        let block = "let _: u8 = \"1\".parse()?;\n#\n# Ok::<(), std::num::ParseIntError>(())";
        assert_eq!(errors_of(block), None);
    }

    #[test]
    fn a_block_that_uses_a_missing_name_fails() {
        let errors = errors_of("std::gone();").unwrap();
        assert!(errors.contains("cannot find function `gone`"), "{errors}");
    }

    #[test]
    fn an_exception_applies_its_upgrade_step() {
        let mut samples = readme_samples("fn main() { old() }");
        apply_exceptions(&mut samples, &[RENAME], "- `old` is now `new`.").unwrap();
        assert_eq!(samples[0].code, "fn main() { new() }");
    }

    #[test]
    fn an_exception_needs_an_upgrade_step_in_the_changelog() {
        let error = apply_exceptions(&mut readme_samples("old()"), &[RENAME], "").unwrap_err();
        assert!(error.to_string().contains("needs an upgrade step"));
    }

    #[test]
    fn an_exception_that_matches_nothing_is_an_error() {
        let mut samples = readme_samples("other()");
        let error = apply_exceptions(&mut samples, &[RENAME], RENAME.upgrade_step).unwrap_err();
        assert!(error.to_string().contains("remove its exception"));
    }
}
