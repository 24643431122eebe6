//! Tells the settings that ordinary git work writes from those that could run a program or
//! redirect the user's work.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use depute_git::{Git, Setting};
use depute_sandbox::real_path;
use depute_text::wildcard_matches;

use super::places::RUN_BY_GIT;

/// The settings that may change freely. `*` is any text.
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
/// The settings that name the remote for the user's next push or pull. Git takes a name that no
/// remote has for an address.
const REMOTE_CHOICES: &[&str] = &["branch.*.remote", "branch.*.pushremote"];
/// What `git clone` writes about its origin.
const CLONED_REMOTES: &[&str] = &["remote.*.url", "remote.*.fetch"];
/// The settings that can make git run a program, beside those whose keys are in [`RUN_BY_GIT`].
const LEADING_TO_PROGRAMS: &[&str] = &[
    "alias.*",
    "include*",
    "pager.*",
    "protocol.*",
    "url.*",
    "core.worktree",
    "init.templatedir",
    "remote.*.vcs",
    "submodule.*.update",
    "*browser",
    "*cmd",
    "*command",
    "*filter",
    "*hook",
    "*pack",
    "*path",
    "*proxy",
    "*server",
    "*tool",
    "*tunnel",
    "*viewer",
];
/// Each takes a run of git.
const MAX_REWRITTEN_SETTINGS: usize = 50;

/// The values of each setting, by its full name.
type Values = BTreeMap<String, Vec<String>>;

/// Which changes to a configuration file may stay.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Leniency {
    /// The harmless ones.
    Harmless,
    /// The harmless ones and the remotes of a clone, for a repository that the user never had.
    NewRepository,
    /// All that can't run a program, for a file that the user may have edited too.
    AllButPrograms,
}

/// A change to one of git's configuration files.
pub(super) struct ConfigurationChange<'a> {
    pub(super) file: &'a Utf8Path,
    pub(super) project: &'a Utf8Path,
    pub(super) old: &'a [u8],
    pub(super) new: &'a [u8],
    pub(super) leniency: Leniency,
}

impl ConfigurationChange<'_> {
    /// What the file should hold: the old settings, with the changes that may stay. `None` if git
    /// can't tell.
    pub(super) fn acceptable_text(&self, git: &Git) -> Option<Vec<u8>> {
        let before = by_name(git.parse_settings(self.old).ok()?);
        let after = by_name(git.parse_settings(self.new).ok()?);
        let renamed = with_renamed_remotes(&before, &after);
        let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
        let (kept, refused): (Vec<_>, Vec<_>) = names
            .into_iter()
            .filter(|name| before.get(*name) != after.get(*name))
            .partition(|name| self.may_stay(name, &renamed, &after));
        if refused.is_empty() {
            return Some(self.new.to_vec());
        }
        let mut changes = Vec::new();
        for name in kept.into_iter().take(MAX_REWRITTEN_SETTINGS) {
            let values = values_of(&after, name).iter().map(String::as_str);
            changes.push((name.as_str(), values.collect()));
        }
        git.with_settings(self.old, &changes).ok()
    }

    /// Whether `text` differs from the old text in harmless settings only.
    pub(super) fn is_harmless_to_keep(&self, text: &[u8], git: &Git) -> bool {
        let change = ConfigurationChange {
            new: text,
            leniency: Leniency::Harmless,
            ..*self
        };
        change
            .acceptable_text(git)
            .is_some_and(|acceptable| acceptable == text)
    }

    /// Whether the setting `name` may have its values in `after`. In `before`, the remotes have
    /// their new names already.
    fn may_stay(&self, name: &str, before: &Values, after: &Values) -> bool {
        let values = values_of(after, name);
        let is_new_repository = self.leniency == Leniency::NewRepository;
        if values == values_of(before, name) {
            return true;
        }
        if is_among(REMOTE_CHOICES, name) {
            let has_own_remotes = self.leniency != Leniency::Harmless;
            let remotes = remote_names(if has_own_remotes { after } else { before });
            return values
                .iter()
                .all(|remote| remote == "." || remotes.contains(remote.as_str()));
        }
        if name == "core.worktree" {
            // A submodule names its working tree.
            let is_in_project = |tree: &String| {
                real_path(&self.file.with_file_name(tree)).starts_with(self.project)
            };
            return values.iter().all(is_in_project);
        }
        if self.leniency == Leniency::AllButPrograms {
            return !can_run_program(name);
        }
        if wildcard_matches("submodule.*.url", name) {
            // `git submodule init` copies it from `.gitmodules`, and `deinit` removes it.
            return values.is_empty() || !before.contains_key(name);
        }
        is_among(HARMLESS, name) || (is_new_repository && is_among(CLONED_REMOTES, name))
    }
}

fn can_run_program(name: &str) -> bool {
    let key = name.rsplit('.').next().unwrap_or(name);
    RUN_BY_GIT.contains(&key) || is_among(LEADING_TO_PROGRAMS, name)
}

fn is_among(patterns: &[&str], name: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| wildcard_matches(pattern, name))
}

fn by_name(settings: Vec<Setting>) -> Values {
    let mut values = Values::new();
    for Setting { name, value } in settings {
        values.entry(name).or_default().push(value);
    }
    values
}

fn values_of<'a>(settings: &'a Values, name: &str) -> &'a [String] {
    settings.get(name).map_or(&[], Vec::as_slice)
}

fn remote_names(settings: &Values) -> BTreeSet<&str> {
    settings
        .keys()
        .filter_map(|name| name.strip_prefix("remote.")?.strip_suffix(".url"))
        .collect()
}

/// The settings `before`, once each remote that `after` has only renamed has its new name.
fn with_renamed_remotes(before: &Values, after: &Values) -> Values {
    let old_names = remote_names(before);
    let new_names = remote_names(after);
    let mut settings = before.clone();
    for old_name in old_names.difference(&new_names) {
        for new_name in new_names.difference(&old_names) {
            let renamed = rename_remote(&settings, old_name, new_name);
            // Half a rename could leave a branch with a name that git takes for an address.
            let is_whole = renamed
                .iter()
                .filter(|(name, values)| settings.get(*name) != Some(values))
                .all(|(name, values)| values_of(after, name) == *values);
            if is_whole && !remote_names(&settings).contains(new_name) {
                settings = renamed;
                break;
            }
        }
    }
    settings
}

/// What `git remote rename` makes of these settings.
fn rename_remote(settings: &Values, old_name: &str, new_name: &str) -> Values {
    let old_section = format!("remote.{old_name}");
    let old_refs = format!(":refs/remotes/{old_name}/");
    let new_refs = format!(":refs/remotes/{new_name}/");
    let mut renamed = Values::new();
    for (name, values) in settings {
        let mut name = name.clone();
        let mut values = values.clone();
        if is_among(REMOTE_CHOICES, &name) || name == "remote.pushdefault" {
            for value in values.iter_mut().filter(|value| *value == old_name) {
                *value = new_name.into();
            }
        } else if let Some((section, key)) = name.rsplit_once('.')
            && section == old_section
        {
            if key == "fetch" {
                for value in &mut values {
                    *value = value.replace(&old_refs, &new_refs);
                }
            }
            name = format!("remote.{new_name}.{key}");
        }
        renamed.insert(name, values);
    }
    renamed
}
