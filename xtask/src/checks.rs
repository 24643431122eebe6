//! The `test` and `lint` tasks, which a change and a release must pass.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{circles, guides, layers, tidy, workspace::find_program};

/// Checks the workspace's structure, runs every test, and follows the manual's guides.
pub(crate) fn test(sh: &Shell) -> Result<()> {
    circles::check(sh)?;
    tidy::check(sh)?;
    layers::check(sh)?;
    // A stale snapshot must fail, whatever the caller's environment asks for.
    cmd!(sh, "cargo test --workspace --locked --no-fail-fast")
        .env("INSTA_UPDATE", "no")
        .env("INSTA_FORCE_PASS", "0")
        .run()?;
    guides::check(sh)
}

/// Runs the linters and type checkers of every language in the repository.
pub(crate) fn lint(sh: &Shell) -> Result<()> {
    lint_rust(sh)?;
    lint_javascript(sh)?;
    lint_python(sh)
}

fn lint_rust(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo fmt --all --check").run()?;
    cmd!(
        sh,
        "cargo clippy --workspace --all-targets --locked -- -D warnings"
    )
    .run()?;
    cmd!(sh, "cargo doc --workspace --no-deps --locked")
        .env("RUSTDOCFLAGS", "-D warnings")
        .run()?;
    Ok(())
}

fn lint_javascript(sh: &Shell) -> Result<()> {
    let install = "install it with `npm install --global eslint@9 typescript@5`";
    let eslint = find_program("eslint", install)?;
    let tsc = find_program("tsc", install)?;
    cmd!(
        sh,
        "{eslint} --config xtask/eslint.config.cjs crates/depute-panel/assets crates/depute-workflow/src"
    )
    .run()?;
    cmd!(sh, "{tsc} --project xtask/tsconfig.json").run()?;
    cmd!(sh, "{tsc} --project xtask/tsconfig.workflow.json").run()?;
    Ok(())
}

fn lint_python(sh: &Shell) -> Result<()> {
    let install = "install it with `pip install -r xtask/local-model/lint-requirements.txt`";
    let ruff = find_program("ruff", install)?;
    let mypy = find_program("mypy", install)?;
    cmd!(sh, "{ruff} check --no-cache xtask fixtures/tutorial").run()?;
    cmd!(
        sh,
        "{mypy} --strict --cache-dir target/mypy xtask/local-model xtask/compare fixtures/tutorial/cart.py fixtures/tutorial/shipping.py"
    )
    .run()?;
    Ok(())
}
