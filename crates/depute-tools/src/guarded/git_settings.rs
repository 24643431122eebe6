//! Tells the settings that ordinary git work writes from those that could run a program or redirect the user's work.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use depute_git::{Git, Setting};
use depute_sandbox::real_path;
use depute_text::wildcard_matches;

/// These may change freely. `*` is any text.
const HARMLESS: &[&str] = &[
    "branch.*",
    "core.autocrlf",
    "core.bare",
    "core.filemode",
    "core.ignorecase",
    "core.logallrefupdates",
    "core.precomposeunicode",
    "core.repositoryformatversion",
    "core.sparsecheckout*",
    "core.symlinks",
    "extensions.*",
    "index.sparse",
    "lfs.repositoryformatversion",
    "pull.ff",
    "pull.rebase",
    "push.autosetupremote",
    "submodule.*active",
    "user.email",
    "user.name",
];
/// These say where the user's next push or fetch goes, so only a repository that a command has made may set them.
const HARMLESS_IN_NEW_REPOSITORY: &[&str] = &["remote.*.url", "remote.*.fetch"];
/// Each takes a run of git.
const MAX_KEPT_SETTINGS: usize = 50;

/// What a file of configuration should hold, now that a command has made `new` of `old`: the old settings, and the harmless
/// changes. `None` if git can't tell.
pub(super) fn acceptable(
    git: &Git,
    file: &Utf8Path,
    project: &Utf8Path,
    [old, new]: [&[u8]; 2],
) -> Option<Vec<u8>> {
    let (before, after) = (git.parse_settings(old).ok()?, git.parse_settings(new).ok()?);
    let (before, after) = (by_name(&before), by_name(&after));
    let is_harmless = |name: &&str| {
        let is_among = |patterns: &[&str]| {
            patterns
                .iter()
                .any(|pattern| wildcard_matches(pattern, name))
        };
        // A submodule names its working tree.
        let stays_inside = |tree: &&str| real_path(&file.with_file_name(tree)).starts_with(project);
        // A branch may name its remote by an address too, which would send the user's next push there.
        let is_address = |remote: &&str| remote.contains([':', '/']);
        if is_among(&["branch.*.remote", "branch.*.pushremote"]) {
            return !after.get(name).into_iter().flatten().any(is_address);
        }
        is_among(HARMLESS)
            || (is_among(HARMLESS_IN_NEW_REPOSITORY) && old.is_empty())
            // `git submodule init` copies it from `.gitmodules`, and `deinit` removes it.
            || (is_among(&["submodule.*.url"]) && !(before.contains_key(name) && after.contains_key(name)))
            || (*name == "core.worktree" && after.get(name).into_iter().flatten().all(stays_inside))
    };
    let names = BTreeSet::from_iter(before.keys().chain(after.keys()).copied());
    let changed = names
        .into_iter()
        .filter(|name| before.get(name) != after.get(name));
    let (harmless, others): (Vec<_>, Vec<_>) = changed.partition(is_harmless);
    if others.is_empty() {
        return Some(new.to_vec());
    }
    let values = |name| (name, after.get(name).cloned().unwrap_or_default());
    git.with_settings(
        old,
        &Vec::from_iter(harmless.into_iter().take(MAX_KEPT_SETTINGS).map(values)),
    )
    .ok()
}

fn by_name(settings: &[Setting]) -> BTreeMap<&str, Vec<&str>> {
    let mut values = BTreeMap::<_, Vec<_>>::new();
    for Setting { name, value } in settings {
        values
            .entry(name.as_str())
            .or_default()
            .push(value.as_str());
    }
    values
}
