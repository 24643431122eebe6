//! Holds the workspace to the table in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{DependencyKind, Metadata};
use xshell::{Shell, cmd};

use crate::workspace;

/// Each crate without its `depute-` prefix, and the crates that it may use. It may also use what those use.
const LAYERS: &[(&str, &[&str])] = &[
    ("frontmatter", &[]),
    ("sandbox", &[]),
    ("text", &[]),
    ("rights", &["text"]),
    ("types", &["rights"]),
    ("diff", &["types"]),
    ("catalog", &["types"]),
    ("secrets", &["types"]),
    ("hooks", &["types"]),
    ("definition", &["frontmatter", "hooks"]),
    ("policy", &["catalog"]),
    ("registry", &["definition"]),
    ("confine", &["sandbox"]),
    ("git", &["confine"]),
    ("snapshot", &["diff", "git"]),
    ("isolation", &["snapshot"]),
    ("http", &[]),
    ("providers", &["catalog", "http"]),
    ("tools", &["isolation"]),
    ("web", &["types", "http"]),
    ("mcp-client", &["types", "http"]),
    ("workflow", &["types"]),
    ("journal", &["snapshot"]),
    ("settings", &["hooks"]),
    ("runtime", &["registry", "policy", "git", "secrets", "diff"]),
    (
        "host",
        &[
            "runtime",
            "providers",
            "tools",
            "web",
            "mcp-client",
            "workflow",
            "journal",
            "settings",
        ],
    ),
    ("cases", &["host"]),
    ("depute", &["cases"]),
    ("testkit", &["types"]),
];

/// A front end may use exactly the crates that are listed, and nothing beneath them.
const FRONT_ENDS: &[(&str, &[&str])] = &[
    ("acp", &["depute"]),
    ("cli", &["depute", "panel", "mcp", "acp"]),
    ("mcp", &["depute"]),
    ("panel", &["depute"]),
];

/// How many of the first [`LAYERS`] must build without an async runtime or HTTP.
const PLAIN_LAYERS: usize = 16;

/// Fails if a crate depends on what its layer may not, or a feature of the facade doesn't build alone.
pub(crate) fn check(sh: &Shell) -> Result<()> {
    let metadata = workspace::metadata(sh)?;
    let mut faults = forbidden_uses(&internal_dependencies(&metadata));
    for (layer, _) in &LAYERS[..PLAIN_LAYERS] {
        let package = format!("depute-{layer}");
        for name in heavy_dependencies(sh, &package, &["--all-features"])? {
            faults.push(format!("`{layer}` must build without {name}"));
        }
    }
    let only_agent_files = ["--no-default-features", "--features", "watch"];
    for name in heavy_dependencies(sh, "depute", &only_agent_files)? {
        faults.push(format!(
            "reading agent files through the facade must not need {name}"
        ));
    }
    ensure!(
        faults.is_empty(),
        "the layers are broken (see docs/architecture.md):\n  {}",
        faults.join("\n  ")
    );
    check_each_facade_feature(sh, &metadata)?;
    println!("The layers hold.");
    Ok(())
}

/// For each of our crates, those of ours that it needs in order to build. Names lack `depute-`.
fn internal_dependencies(metadata: &Metadata) -> BTreeMap<&str, Vec<&str>> {
    let mut dependencies = BTreeMap::new();
    for package in &metadata.packages {
        if package.name == "xtask" {
            continue;
        }
        let used = package
            .dependencies
            .iter()
            .filter(|dependency| {
                dependency.path.is_some() && dependency.kind != DependencyKind::Development
            })
            .map(|dependency| dependency.name.trim_start_matches("depute-"));
        dependencies.insert(package.name.trim_start_matches("depute-"), used.collect());
    }
    dependencies
}

fn forbidden_uses(dependencies: &BTreeMap<&str, Vec<&str>>) -> Vec<String> {
    let mut faults = Vec::new();
    for (name, used) in dependencies {
        let Some(allowed) = allowed_dependencies(name) else {
            faults.push(format!("`{name}` is in no layer"));
            continue;
        };
        for other in used {
            if !allowed.contains(other) {
                faults.push(format!("`{name}` may not use `{other}`"));
            }
        }
    }
    faults
}

/// Every crate that `name` may use, or `None` if it is in neither table.
fn allowed_dependencies(name: &str) -> Option<BTreeSet<&'static str>> {
    if let Some((_, listed)) = FRONT_ENDS.iter().find(|(front_end, _)| *front_end == name) {
        return Some(listed.iter().copied().collect());
    }
    let (_, listed) = LAYERS.iter().find(|(layer, _)| *layer == name)?;
    let mut allowed = BTreeSet::new();
    for &lower in *listed {
        allowed.insert(lower);
        allowed.extend(allowed_dependencies(lower).unwrap_or_default());
    }
    Some(allowed)
}

/// Which of the async runtime and the HTTP client a package needs with these features.
fn heavy_dependencies(
    sh: &Shell,
    package: &str,
    feature_flags: &[&str],
) -> Result<Vec<&'static str>> {
    let tree = cmd!(
        sh,
        "cargo tree --locked -p {package} {feature_flags...} -e normal --prefix none"
    )
    .read()?;
    let mut heavy = vec!["tokio", "reqwest"];
    heavy.retain(|name| tree.lines().any(|line| line.starts_with(name)));
    Ok(heavy)
}

fn check_each_facade_feature(sh: &Shell, metadata: &Metadata) -> Result<()> {
    let facade = metadata
        .packages
        .iter()
        .find(|package| package.name == "depute")
        .context("the workspace has no facade")?;
    for feature in facade.features.keys() {
        if feature != "default" {
            cmd!(
                sh,
                "cargo check --quiet --locked -p depute --no-default-features --features {feature}"
            )
            .run()?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults_if(name: &str, uses: &str) -> Vec<String> {
        forbidden_uses(&BTreeMap::from([(name, vec![uses])]))
    }

    #[test]
    fn a_crate_may_use_what_its_dependencies_use() {
        assert!(faults_if("policy", "types").is_empty());
    }

    #[test]
    fn a_use_against_the_layers_is_a_fault() {
        assert_eq!(
            faults_if("runtime", "providers"),
            ["`runtime` may not use `providers`"]
        );
    }

    #[test]
    fn a_front_end_may_not_reach_beneath_the_facade() {
        assert_eq!(faults_if("cli", "runtime"), ["`cli` may not use `runtime`"]);
    }

    #[test]
    fn a_crate_in_no_layer_is_a_fault() {
        assert_eq!(faults_if("stray", "types"), ["`stray` is in no layer"]);
    }
}
