//! Programs keep working: no published crate may break its released API.

use anyhow::{Context, Result, ensure};
use cargo_metadata::MetadataCommand;
use xshell::{Shell, cmd};

pub(crate) fn last_tag(sh: &Shell) -> Option<String> {
    cmd!(sh, "git describe --tags --abbrev=0 --match v[0-9]*")
        .ignore_stderr()
        .read()
        .ok()
}

pub(crate) fn check(sh: &Shell) -> Result<()> {
    crate::program(
        "cargo-semver-checks",
        "install it with `cargo install cargo-semver-checks --locked`",
    )?;
    let metadata = MetadataCommand::new()
        .current_dir(sh.current_dir())
        .no_deps()
        .exec()?;
    let recorded = metadata.workspace_metadata["released"].as_str();
    let recorded =
        recorded.context("name the released commit as `released` under [workspace.metadata]")?;
    for baseline in std::iter::once(recorded.to_owned()).chain(last_tag(sh)) {
        let then = cmd!(sh, "git ls-tree --name-only {baseline}:crates").read();
        let then = then
            .with_context(|| format!("this clone lacks {baseline}; run `git fetch --unshallow`"))?;
        let libraries = metadata.packages.iter().filter(|package| {
            package.publish.is_none() && package.targets.iter().any(|target| target.is_lib())
        });
        // A crate that is new since then has no API to keep.
        let released = libraries.filter(|package| then.lines().any(|name| package.name == name));
        let packages =
            Vec::from_iter(released.map(|package| format!("--package={}", package.name)));
        ensure!(
            !packages.is_empty(),
            "{baseline} has none of the published crates"
        );
        let count = packages.len();
        // No version number excuses a break, so every release is checked as a minor one.
        cmd!(
            sh,
            "cargo semver-checks {packages...} --baseline-rev {baseline} --release-type minor"
        )
        // It resolves dependencies afresh, and the newest may need a newer compiler than ours.
        .env("CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS", "fallback")
        .run()
        .with_context(|| format!("the API of {baseline} must keep working"))?;
        println!("All {count} crates keep the API of {baseline}.");
    }
    Ok(())
}
