//! Makes a release.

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

pub(crate) fn run(sh: &Shell, options: &Options) -> Result<()> {
    let dirty = cmd!(sh, "git status --porcelain").read()?;
    ensure!(
        dirty.is_empty(),
        "the tree isn't clean; commit or remove these first:\n{dirty}"
    );
    let target = sh.current_dir().join("target");
    if options.dry_run {
        // Always the same place, with a build folder of its own, so that a second try is quick.
        let copy = target.join("dry-run/source");
        sh.remove_path(&copy)?;
        cmd!(sh, "git clone --quiet . {copy}").run()?;
        sh.change_dir(copy);
        sh.set_var("CARGO_TARGET_DIR", target.join("dry-run/target"));
        cmd!(sh, "git config user.name dry-run").run()?;
        cmd!(sh, "git config user.email dry-run@example.invalid").run()?;
    }

    let (version, tag) = (options.version.to_string(), format!("v{}", options.version));
    let changelog = dated(
        &sh.read_file(CHANGELOG)?,
        &version,
        &cmd!(sh, "date -u +%F").read()?,
    )?;
    if let Some(last) = workspace::last_tag(sh) {
        ensure!(
            options.version > last[1..].parse()?,
            "{version} must be above the last release, {last}"
        );
    }
    compat::check(sh)?;
    checks::lint(sh)?;
    checks::test(sh)?;

    let prepare = || {
        sh.write_file(
            "Cargo.toml",
            with_version(&sh.read_file("Cargo.toml")?, &version)?,
        )?;
        sh.write_file(CHANGELOG, changelog)?;
        cmd!(sh, "cargo update --workspace --offline").run()?;
        cmd!(
            sh,
            "cargo package --workspace {UNPUBLISHED...} --locked --allow-dirty"
        )
        .run()?;
        archive::build(sh, &target.join("dist"))
    };
    if let Err(error) = prepare() {
        cmd!(sh, "git restore Cargo.toml Cargo.lock {CHANGELOG}").run()?;
        return Err(error);
    }
    let message = format!("Release {version}");
    cmd!(sh, "git commit --quiet --all --message {message}").run()?;
    cmd!(sh, "git tag --annotate {tag} --message {message}").run()?;
    if options.publish {
        cmd!(sh, "cargo publish --workspace {UNPUBLISHED...} --locked").run()?;
    }
    match options.dry_run {
        true => println!("The dry run of {version} passed. The checkout is unchanged."),
        false => println!("Tagged {tag}. Push it with `git push --follow-tags`."),
    }
    Ok(())
}

fn dated(changelog: &str, version: &str, date: &str) -> Result<String> {
    let section = changelog
        .split_once(UNRELEASED)
        .and_then(|(_, rest)| rest.split("\n## ").next());
    ensure!(
        section.is_some_and(|text| !text.trim().is_empty()),
        "say what {version} gives its users, under `## Unreleased` in {CHANGELOG}"
    );
    Ok(changelog.replacen(UNRELEASED, &format!("## {version} ({date})\n"), 1))
}

fn with_version(manifest: &str, version: &str) -> Result<String> {
    let mut manifest: DocumentMut = manifest.parse()?;
    manifest["workspace"]["package"]["version"] = value(version);
    let dependencies = manifest["workspace"]["dependencies"]
        .as_table_mut()
        .context("no [workspace.dependencies]")?;
    for (_, ours) in dependencies
        .iter_mut()
        .filter(|(_, it)| it.get("path").is_some() && it.get("version").is_some())
    {
        ours["version"] = value(version);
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
    fn a_release_needs_something_to_say() {
        assert_eq!(
            dated("## Unreleased\n\n- New\n", "1.0.0", "2027-01-02").unwrap(),
            "## 1.0.0 (2027-01-02)\n\n- New\n"
        );
        assert!(
            dated("## Unreleased\n\n## 1.0.0\n- Old\n", "1.1.0", "").is_err()
                && dated("## 1.0.0\n", "1.1.0", "").is_err()
        );
    }
}
