//! The project's chores: `cargo xtask --help`.

#![expect(clippy::print_stdout, clippy::print_stderr, reason = "it is a command")]

mod archive;
mod bench;
mod catalog;
mod checks;
mod circles;
mod compat;
mod demo;
mod guides;
mod hot_code;
mod layers;
mod local_model;
mod measure;
mod release;
mod tidy;
mod workspace;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::Parser;
use xshell::Shell;

/// Depute's chores
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Check the layers, imports and house rules, and run every test; needs no key and no model
    Test,
    /// Run rustfmt, clippy and rustdoc, and the scripts' linters and type checkers
    Lint,
    /// Run the commands of the README, the tutorial and the guides against a scripted model
    Guides,
    /// Serve that scripted model, for following the tutorial without a key
    ScriptedModel,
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
    /// Write the linker script that keeps the code of an ordinary run together; needs valgrind
    HotCode,
    /// Compare the catalogue's windows and prices with those of the npm package @earendil-works/pi-ai
    Catalog {
        /// A folder with that package's provider files, in place of a download
        folder: Option<PathBuf>,
    },
    /// Check that the released examples and README code still compile
    Compat,
    /// Build this machine's archive into target/dist
    Archive,
    /// Check everything, set the version, package, build the archive, commit and tag
    Release(release::Options),
    /// Run a command, and write what it used to a file
    #[command(hide = true)]
    Measure {
        report: PathBuf,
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
    let root = Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .context("xtask has no parent folder")?;
    let sh = Shell::new()?;
    sh.change_dir(root);
    match task {
        Task::Test => checks::test(&sh),
        Task::Lint => checks::lint(&sh),
        Task::Guides => guides::check(&sh),
        Task::ScriptedModel => guides::serve_model(),
        Task::Demo { local } => demo::run(&sh, local),
        Task::Bench { names } => bench::run(&sh, &names),
        Task::HotCode => hot_code::update(&sh),
        Task::Catalog { folder } => catalog::compare(&sh, folder.as_deref()),
        Task::Compat => compat::check(&sh),
        Task::Archive => archive::build(&sh, "target/dist".as_ref()),
        Task::Release(options) => release::run(&sh, &options),
        Task::Measure { report, command } => measure::run_and_report(&report, &command),
    }
}
