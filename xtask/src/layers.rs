//! Holds the workspace to the table in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use cargo_metadata::{DependencyKind, MetadataCommand};
use xshell::{Shell, cmd};

/// Each crate, less `depute-`, and what it may use. It may also use what those use.
const LAYERS: &[(&str, &[&str])] = &[
    ("frontmatter", &[]),
    ("sandbox", &[]),
    ("text", &[]),
    ("rights", &["text"]),
    ("types", &["rights"]),
    ("diff", &["types"]),
    ("catalog", &["types"]),
    ("secrets", &["types"]),
    ("definition", &["frontmatter", "types"]),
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
    ("journal", &["snapshot"]),
    ("settings", &["types"]),
    ("runtime", &["registry", "policy", "git", "secrets", "diff"]),
    (
        "host",
        &[
            "runtime",
            "providers",
            "tools",
            "web",
            "mcp-client",
            "journal",
            "settings",
        ],
    ),
    ("cases", &["host"]),
    ("depute", &["cases"]),
    ("testkit", &["types"]),
];

/// These may use exactly what is listed, and nothing beneath it.
const FRONT_ENDS: &[(&str, &[&str])] = &[
    ("cli", &["depute", "panel", "mcp"]),
    ("mcp", &["depute"]),
    ("panel", &["depute"]),
];

/// So many of the first layers build without an async runtime or HTTP.
const PLAIN_LAYERS: usize = 15;

fn may_use(layer: &str) -> Option<BTreeSet<&'static str>> {
    let row = |table: &[(&str, &'static [&'static str])]| {
        table
            .iter()
            .find(|(name, _)| *name == layer)
            .map(|row| row.1)
    };
    let with_theirs = |direct: &'static str| may_use(direct).into_iter().flatten().chain([direct]);
    match row(FRONT_ENDS) {
        Some(direct) => Some(direct.iter().copied().collect()),
        None => Some(row(LAYERS)?.iter().copied().flat_map(with_theirs).collect()),
    }
}

fn faults(uses: &BTreeMap<String, Vec<String>>) -> Vec<String> {
    let of_crate = |(name, used): (&String, &Vec<String>)| match may_use(name) {
        None => vec![format!("`{name}` is in no layer")],
        Some(allowed) => {
            let forbidden = used
                .iter()
                .filter(|other| !allowed.contains(other.as_str()));
            forbidden
                .map(|other| format!("`{name}` may not use `{other}`"))
                .collect()
        }
    };
    uses.iter().flat_map(of_crate).collect()
}

fn heavy(tree: &str) -> impl Iterator<Item = &'static str> {
    ["tokio", "reqwest"]
        .into_iter()
        .filter(|name| tree.lines().any(|line| line.starts_with(name)))
}

pub(crate) fn check(sh: &Shell) -> Result<()> {
    let metadata = MetadataCommand::new()
        .current_dir(sh.current_dir())
        .no_deps()
        .exec()?;
    let short = |name: &str| name.trim_start_matches("depute-").to_owned();
    let uses = metadata
        .packages
        .iter()
        .filter(|package| package.name != "xtask")
        .map(|package| {
            let ours = package
                .dependencies
                .iter()
                .filter(|it| it.path.is_some() && it.kind != DependencyKind::Development);
            (
                short(&package.name),
                ours.map(|dependency| short(&dependency.name)).collect(),
            )
        });
    let mut faults = faults(&uses.collect());
    for (layer, _) in &LAYERS[..PLAIN_LAYERS] {
        let tree = cmd!(
            sh,
            "cargo tree --locked -p depute-{layer} --all-features -e normal --prefix none"
        )
        .read()?;
        faults.extend(heavy(&tree).map(|name| format!("`{layer}` must build without {name}")));
    }
    let tree = cmd!(
        sh,
        "cargo tree --locked -p depute --no-default-features --features watch -e normal --prefix none"
    )
    .read()?;
    faults.extend(
        heavy(&tree)
            .map(|name| format!("reading agent files through the facade must not need {name}")),
    );
    let facade = metadata
        .packages
        .iter()
        .filter(|package| package.name == "depute");
    for feature in facade
        .flat_map(|package| package.features.keys())
        .filter(|feature| *feature != "default")
    {
        cmd!(
            sh,
            "cargo check --quiet --locked -p depute --no-default-features --features {feature}"
        )
        .run()?;
    }
    ensure!(
        faults.is_empty(),
        "the layers are broken (see docs/architecture.md):\n  {}",
        faults.join("\n  ")
    );
    println!("The layers hold.");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_use_against_the_layers_is_a_fault() {
        let uses = [
            ("policy", "types"),
            ("runtime", "providers"),
            ("cli", "runtime"),
            ("stray", "types"),
        ];
        let uses = uses.map(|(name, used)| (name.to_owned(), vec![used.to_owned()]));
        let expected = [
            "`cli` may not use `runtime`",
            "`runtime` may not use `providers`",
            "`stray` is in no layer",
        ];
        assert_eq!(faults(&uses.into()), expected);
    }
}
