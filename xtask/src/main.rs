//! The project's chores: `cargo xtask --help`.

#![expect(clippy::print_stdout, clippy::print_stderr, reason = "it is a command")]

mod archive;
mod bench;
mod circles;
mod demo;
mod layers;
mod local_model;
mod measure;
mod release;
mod semver;

use std::{path::Path, process::ExitCode};

use anyhow::{Context, Result};
use clap::Parser;
use xshell::{Shell, cmd};

/// Depute's chores
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Check the layers and imports, and run every test; needs no key and no model
    Test,
    /// Run rustfmt, clippy and rustdoc, and the scripts' linters and type checkers
    Lint,
    /// Run a real delegation on a small project
    Demo {
        /// Use a model on this machine even if a provider's key is set
        #[arg(long)]
        local: bool,
    },
    /// Measure a release build against a scripted model
    Bench {
        /// Only the benchmarks with these names
        names: Vec<String>,
    },
    /// Check that every published crate keeps its released API
    Semver,
    /// Build this machine's archive into target/dist
    Archive,
    /// Check everything, set the version, package, build the archive, commit and tag
    Release(release::Options),
    /// Run a command, and write what it used to a file
    #[command(hide = true)]
    Measure {
        report: std::path::PathBuf,
        #[arg(last = true)]
        command: Vec<String>,
    },
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .parent()
            .context("xtask has no parent folder")?,
    );
    match task {
        Task::Test => test(&sh),
        Task::Lint => lint(&sh),
        Task::Demo { local } => demo::run(&sh, local),
        Task::Bench { names } => bench::run(&sh, &names),
        Task::Semver => semver::check(&sh),
        Task::Archive => archive::build(&sh, "target/dist".as_ref()),
        Task::Release(options) => release::run(&sh, &options),
        Task::Measure { report, command } => measure::wrap(&report, &command),
    }
}

fn test(sh: &Shell) -> Result<()> {
    layers::check(sh)?;
    circles::check(sh)?;
    // A stale snapshot must fail, whatever the caller's environment asks for.
    let _strict = [
        sh.push_env("INSTA_UPDATE", "no"),
        sh.push_env("INSTA_FORCE_PASS", "0"),
    ];
    Ok(cmd!(sh, "cargo test --workspace --locked --no-fail-fast").run()?)
}

fn lint(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo fmt --all --check").run()?;
    cmd!(
        sh,
        "cargo clippy --workspace --all-targets --locked -- -D warnings"
    )
    .run()?;
    cmd!(sh, "cargo doc --workspace --no-deps --locked")
        .env("RUSTDOCFLAGS", "-D warnings")
        .run()?;
    let install = "install it with `pip install -r xtask/local-model/lint-requirements.txt`";
    let (ruff, mypy) = (program("ruff", install)?, program("mypy", install)?);
    let install = "install it with `npm install --global eslint@9 typescript@5`";
    let (eslint, tsc) = (program("eslint", install)?, program("tsc", install)?);
    cmd!(
        sh,
        "{eslint} --config xtask/eslint.config.cjs crates/depute-panel/assets"
    )
    .run()?;
    cmd!(sh, "{tsc} --project xtask/tsconfig.json").run()?;
    cmd!(sh, "{ruff} check --no-cache xtask").run()?;
    Ok(cmd!(
        sh,
        "{mypy} --strict --cache-dir target/mypy xtask/local-model"
    )
    .run()?)
}

/// Finds a program, or says how to get it.
fn program(name: &str, how_to_install: &str) -> Result<std::path::PathBuf> {
    which::which(name)
        .ok()
        .with_context(|| format!("`{name}` is not on PATH; {how_to_install}"))
}

/// Builds the binary, and gives its path.
fn build_depute(sh: &Shell, profile: &str) -> Result<std::path::PathBuf> {
    let build = cmd!(
        sh,
        "cargo build --locked -p depute-cli --profile {profile} --message-format json-render-diagnostics"
    );
    let messages = build.read()?;
    let binary =
        cargo_metadata::Message::parse_stream(messages.as_bytes()).find_map(
            |message| match message {
                Ok(cargo_metadata::Message::CompilerArtifact(artifact)) => artifact.executable,
                _ => None,
            },
        );
    Ok(binary.context("cargo built no binary")?.into())
}
