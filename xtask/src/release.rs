//! Makes a release.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use cargo_metadata::semver::Version;
use toml_edit::{DocumentMut, value};
use xshell::{Shell, cmd};

use crate::{
    archive, checks, compat,
    workspace::{self, CHANGELOG},
};

const UNRELEASED: &str = "## Unreleased\n";
const UNPUBLISHED: [&str; 4] = ["--exclude", "xtask", "--exclude", "depute-testkit"];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Such as 0.2.0
    version: Version,
    /// Do it all in a scratch copy, and keep only the archive
    #[arg(long)]
    dry_run: bool,
    /// Also upload the crates, in dependency order
    #[arg(long, conflicts_with = "dry_run")]
    publish: bool,
}

/// Checks everything, sets the version, builds the packages and the archive, commits and tags.
pub(crate) fn run(sh: &Shell, options: &Options) -> Result<()> {
    let dirty = cmd!(sh, "git status --porcelain").read()?;
    ensure!(
        dirty.is_empty(),
        "the tree isn't clean; commit or remove these first:\n{dirty}"
    );
    let target = sh.current_dir().join("target");
    if options.dry_run {
        enter_scratch_clone(sh, &target.join("dry-run"))?;
    }

    let version = options.version.to_string();
    let today = cmd!(sh, "date -u +%F").read()?;
    let changelog = with_release_date(&sh.read_file(CHANGELOG)?, &version, &today)?;
    if let Some(last) = workspace::last_tag(sh) {
        let last_version: Version = last.trim_start_matches('v').parse()?;
        ensure!(
            options.version > last_version,
            "{version} must be above the last release, {last}"
        );
    }
    compat::check(sh)?;
    checks::lint(sh)?;
    checks::test(sh)?;

    if let Err(error) = build_release(sh, &version, &changelog, &target.join("dist")) {
        cmd!(sh, "git restore Cargo.toml Cargo.lock {CHANGELOG}").run()?;
        return Err(error);
    }
    let tag = format!("v{version}");
    let message = format!("Release {version}");
    cmd!(sh, "git commit --quiet --all --message {message}").run()?;
    cmd!(sh, "git tag --annotate {tag} --message {message}").run()?;
    if options.publish {
        cmd!(sh, "cargo publish --workspace {UNPUBLISHED...} --locked").run()?;
    }
    if options.dry_run {
        println!("The dry run of {version} passed. The checkout is unchanged.");
    } else {
        println!("Tagged {tag}. Push it with `git push --follow-tags`.");
    }
    Ok(())
}

/// Moves the shell to a fresh clone in `folder`. The build there is kept, so that a second try is quick.
fn enter_scratch_clone(sh: &Shell, folder: &Path) -> Result<()> {
    let clone = folder.join("source");
    sh.remove_path(&clone)?;
    cmd!(sh, "git clone --quiet . {clone}").run()?;
    sh.change_dir(clone);
    sh.set_var("CARGO_TARGET_DIR", folder.join("target"));
    // Each try would otherwise add gigabytes of incremental state to the build that is kept.
    sh.set_var("CARGO_INCREMENTAL", "0");
    cmd!(sh, "git config user.name dry-run").run()?;
    cmd!(sh, "git config user.email dry-run@example.invalid").run()?;
    Ok(())
}

/// Writes the new version and changelog, and builds the packages and the archive.
fn build_release(sh: &Shell, version: &str, changelog: &str, output_folder: &Path) -> Result<()> {
    let manifest = with_version(&sh.read_file("Cargo.toml")?, version)?;
    sh.write_file("Cargo.toml", manifest)?;
    sh.write_file(CHANGELOG, changelog)?;
    cmd!(sh, "cargo update --workspace --offline").run()?;
    cmd!(
        sh,
        "cargo package --workspace {UNPUBLISHED...} --locked --allow-dirty"
    )
    .run()?;
    archive::build(sh, output_folder)
}

/// The changelog with its "Unreleased" heading replaced by the version and the date.
fn with_release_date(changelog: &str, version: &str, date: &str) -> Result<String> {
    let section = changelog
        .split_once(UNRELEASED)
        .and_then(|(_, rest)| rest.split("\n## ").next());
    ensure!(
        section.is_some_and(|text| !text.trim().is_empty()),
        "say what {version} gives its users, under `## Unreleased` in {CHANGELOG}"
    );
    Ok(changelog.replacen(UNRELEASED, &format!("## {version} ({date})\n"), 1))
}

/// The workspace's manifest with `version` set for each published crate.
fn with_version(manifest: &str, version: &str) -> Result<String> {
    let mut manifest: DocumentMut = manifest.parse()?;
    manifest["workspace"]["package"]["version"] = value(version);
    let dependencies = manifest["workspace"]["dependencies"]
        .as_table_mut()
        .context("no [workspace.dependencies]")?;
    for (_, dependency) in dependencies.iter_mut() {
        if dependency.get("path").is_some() && dependency.get("version").is_some() {
            dependency["version"] = value(version);
        }
    }
    Ok(manifest.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_published_crates_get_the_version() {
        let manifest = |version: &str| {
            let ours = format!(
                "a = {{ path = \"a\", version = \"{version}\" }}\nkit = {{ path = \"kit\" }}"
            );
            format!(
                "[workspace.package]\nversion = \"{version}\"\n[workspace.dependencies]\n{ours}\nb = {{ version = \"0.1.0\" }}\n"
            )
        };
        assert_eq!(
            with_version(&manifest("0.1.0"), "0.2.0").unwrap(),
            manifest("0.2.0")
        );
    }

    #[test]
    fn the_unreleased_section_gets_the_version_and_the_date() {
        let changelog = with_release_date("## Unreleased\n\n- New\n", "1.0.0", "2027-01-02");
        assert_eq!(changelog.unwrap(), "## 1.0.0 (2027-01-02)\n\n- New\n");
    }

    #[test]
    fn a_release_needs_something_to_say() {
        for changelog in ["## Unreleased\n\n## 1.0.0\n- Old\n", "## 1.0.0\n"] {
            assert!(
                with_release_date(changelog, "1.1.0", "").is_err(),
                "{changelog}"
            );
        }
    }
}
