//! Gathers everything that was done in a copy, before the copy is removed.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use depute_diff::merge::end_marker;
use depute_types::{Content, Edit, Isolation, KeptChange, KeptCommits, Surprise};

use crate::{
    Error, WorkingCopy, commits,
    edits::{self, Change, TreeChanges},
    files,
    inspector::Inspector,
    lost_work,
    populate::GIT_RULE_FILES,
    wording::{folder_name, short_list},
    write_log::WriteLog,
};

const READABLE_BY_OTHERS: u32 = 0o044;

impl WorkingCopy {
    /// Returns how the copy's files differ from those that it began with. Only
    /// [`harvest`](Self::harvest) says whether that is a surprise.
    pub fn changes(&self) -> Result<Vec<Edit>, Error> {
        let (kept, _warnings) = self.harvest()?;
        Ok(kept.edits)
    }

    /// Returns everything that was done in the copy, and a warning for each thing that can't be kept.
    pub fn harvest(&self) -> Result<(KeptChange, Vec<String>), Error> {
        let write_log = WriteLog::read(&self.folder);
        let TreeChanges {
            mut changes,
            new_repositories,
            dropped,
        } = edits::find(self, &write_log)?;

        let mut harvest = Harvest {
            copy: self,
            commits: Vec::new(),
            surprises: Vec::new(),
            warnings: Vec::new(),
        };
        harvest.warn_of_replaced_links();
        harvest.warn_of_files_outside_project();
        harvest.warn_of_dropped_changes(&dropped);
        for tree in &new_repositories {
            harvest.drop_new_repository(tree, &mut changes);
        }

        let mut changes_by_repository = BTreeMap::<_, Vec<_>>::new();
        for change in changes {
            let index = repository_index(self, &change.edit.path);
            changes_by_repository.entry(index).or_default().push(change);
        }
        let mut on_same_base = Vec::new();
        for (index, repository) in self.manifest.repositories.iter().enumerate() {
            let Some(inspector) = Inspector::new(self, repository, &write_log) else {
                continue;
            };
            harvest.add_commits(&inspector)?;
            let changes = changes_by_repository.entry(Some(index)).or_default();
            if self.has_lost(repository) {
                harvest.add_removed_repository(&repository.tree, changes);
            } else if let Some(surprise) = inspector.check_base(changes)? {
                harvest.add_other_base(&inspector, surprise);
            } else {
                on_same_base.push((index, inspector));
            }
        }

        let mut changes: Vec<_> = changes_by_repository.into_values().flatten().collect();
        let new_file_mode = files::mode_of_new_file(&self.folder);
        changes.retain(|change| !is_only_rewritten(change, new_file_mode));
        if changes.is_empty() {
            // With no change to merge, nothing can be a surprise.
            harvest.surprises.clear();
            return Ok(harvest.finish(Vec::new()));
        }
        edits::sort_by_path(&mut changes);
        for (index, inspector) in on_same_base {
            let in_repository: Vec<_> = changes
                .iter()
                .filter(|change| repository_index(self, &change.edit.path) == Some(index))
                .collect();
            harvest
                .surprises
                .extend(lost_work::find(&inspector, &in_repository, &changes)?);
        }
        harvest.add_surprises_of_earlier_work(&changes);
        Ok(harvest.finish(changes))
    }
}

/// Returns the index in the manifest of the innermost repository that contains `path`.
fn repository_index(copy: &WorkingCopy, path: &Utf8Path) -> Option<usize> {
    let mut repositories = copy.manifest.repositories.iter();
    repositories.rposition(|repository| path.starts_with(&repository.tree))
}

/// What has been gathered so far, apart from the changes of files.
struct Harvest<'a> {
    copy: &'a WorkingCopy,
    commits: Vec<KeptCommits>,
    surprises: Vec<Surprise>,
    warnings: Vec<String>,
}

impl Harvest<'_> {
    fn warn_of_replaced_links(&mut self) {
        let root = self.copy.root();
        for path in &self.copy.manifest.linked {
            if !root.join(path).is_symlink() {
                self.warnings.push(format!(
                    "its change to `{path}` is not kept, since that was too large to copy"
                ));
            }
        }
    }

    /// If the project is a subfolder of its repository, the agent can write to the folders above it.
    fn warn_of_files_outside_project(&mut self) {
        let mut names = Vec::new();
        let mut folder = self.copy.tree();
        for subfolder in &self.copy.manifest.prefix {
            if let Ok(entries) = folder.read_dir_utf8() {
                for entry in entries.flatten() {
                    let name = entry.file_name();
                    if name != subfolder && name != ".git" && !GIT_RULE_FILES.contains(&name) {
                        names.push(name.to_owned());
                    }
                }
            }
            folder.push(subfolder);
        }
        if !names.is_empty() {
            let list = short_list(names);
            self.warnings.push(format!(
                "what it wrote outside the project is not kept: {list}"
            ));
        }
    }

    fn warn_of_dropped_changes(&mut self, paths: &[Utf8PathBuf]) {
        if !paths.is_empty() {
            let list = short_list(paths);
            self.warnings.push(format!(
                "its change to {list} is not kept, since a build may have made it; `.worktreeinclude` names what is to be merged"
            ));
        }
    }

    /// Warns that a repository that the agent created in `tree` is not kept. If it is a submodule,
    /// its files are dropped from `changes` too.
    fn drop_new_repository(&mut self, tree: &Utf8Path, changes: &mut Vec<Change>) {
        let is_in_tree = |change: &Change| change.edit.path.starts_with(tree);
        let is_submodule = self.copy.root().join(tree).join(".git").is_file();
        let mut repositories = self.copy.manifest.repositories.iter();
        let may_have_moved_here = repositories.any(|repository| self.copy.has_lost(repository));
        // Without their repository, which lies elsewhere, a submodule's files would only be in git's way.
        if is_submodule && !may_have_moved_here {
            changes.retain(|change| !is_in_tree(change));
        }
        let files = if changes.iter().any(is_in_tree) {
            "though its files are"
        } else {
            "nor are its files"
        };
        let place = folder_name(tree);
        self.warnings.push(format!(
            "the repository that it made in {place} is not kept, {files}"
        ));
    }

    fn add_commits(&mut self, inspector: &Inspector<'_>) -> Result<(), Error> {
        if let Some(in_copy) = &inspector.in_copy {
            if let Some(commits) = commits::collect(inspector, in_copy, &mut self.warnings)? {
                self.commits.push(commits);
            }
        } else if !self.copy.has_lost(inspector.start) {
            self.warnings.push(
                "it left a repository in its copy unreadable, so no commit there is kept".into(),
            );
        }
        Ok(())
    }

    /// Whether the work in a repository that was already inspected, and so in an outer one, is based
    /// on another commit than the project.
    fn is_on_other_base(&self) -> bool {
        self.surprises.iter().any(|surprise| surprise.is_whole)
    }

    /// Handles an inner repository that is gone from `tree`, given the `changes` there.
    fn add_removed_repository(&mut self, tree: &Utf8Path, changes: &mut Vec<Change>) {
        if self.is_on_other_base() {
            // The other commit has no such submodule, so the removals are not the agent's edits.
            changes.retain(|change| change.edit.new.is_some());
        } else if !changes.is_empty() {
            self.surprises.push(Surprise {
                reason: format!(
                    "a command removed or moved the repository in `{tree}`, and a merge changes only files"
                ),
                paths: changes.iter().map(|change| change.edit.path.clone()).collect(),
                is_whole: false,
            });
        }
    }

    fn add_other_base(&mut self, inspector: &Inspector<'_>, surprise: Surprise) {
        let tree = &inspector.start.tree;
        if tree != ""
            && !self.is_on_other_base()
            && let Some(in_copy) = &inspector.in_copy
            && let Some(commit) = &in_copy.refs.head
        {
            self.warnings.push(format!(
                "it checked {commit:.12} out in `{tree}`, which the project has not"
            ));
        }
        self.surprises.push(surprise);
    }

    /// If the copy began with earlier work, adds that work's surprise and its unresolved conflicts.
    fn add_surprises_of_earlier_work(&mut self, changes: &[Change]) {
        let manifest = &self.copy.manifest;
        if let Some(surprise) = &manifest.earlier_surprise {
            self.surprises.push(surprise.clone());
        }
        if !manifest.has_earlier_work {
            return;
        }
        let marker = end_marker(self.copy.agent.as_str());
        let unresolved: Vec<_> = changes
            .iter()
            .filter(|change| has_unresolved_conflict(&change.edit, &marker))
            .map(|change| &change.edit.path)
            .collect();
        if !unresolved.is_empty() {
            self.surprises.push(Surprise {
                reason: format!("a conflict is not settled in {}", short_list(unresolved)),
                paths: Vec::new(),
                is_whole: false,
            });
        }
    }

    fn finish(self, changes: Vec<Change>) -> (KeptChange, Vec<String>) {
        let kept = KeptChange {
            edits: changes.into_iter().map(|change| change.edit).collect(),
            surprise: self.surprises.into_iter().reduce(combine),
            commits: self.commits,
        };
        (kept, self.warnings)
    }
}

/// Whether the file was only replaced by one that is the same to git. Checking out another commit
/// and coming back does that, and resets the file's mode to `new_file_mode`.
fn is_only_rewritten(change: &Change, new_file_mode: u32) -> bool {
    let (Some(old), Some(new)) = (&change.edit.old, &change.edit.new) else {
        return false;
    };
    let is_replaced =
        change.old_stat.map(|stat| stat.id()) != change.new_stat.map(|stat| stat.id());
    // Git makes no file more private than any new one, so the agent has done that on purpose.
    let lost_bits = old.mode & !new.mode;
    let is_made_private = lost_bits & new_file_mode & READABLE_BY_OTHERS != 0;
    is_replaced
        && !is_made_private
        && files::is_same_mode_to_git(old.mode, new.mode)
        && old.bytes == new.bytes
}

/// Whether the edit adds a conflict marker, or a file with the agent's side of a conflict.
fn has_unresolved_conflict(edit: &Edit, marker: &str) -> bool {
    let has_marker = |content: &Content| {
        let mut lines = content.bytes.split(|&byte| byte == b'\n');
        lines.any(|line| line.trim_ascii_end() == marker.as_bytes())
    };
    match &edit.old {
        None if edit.path.as_str().ends_with(Isolation::THEIRS) => true,
        old => edit.new.as_ref().is_some_and(has_marker) && !old.as_ref().is_some_and(has_marker),
    }
}

fn combine(one: Surprise, other: Surprise) -> Surprise {
    Surprise {
        reason: format!("{}; and {}", one.reason, other.reason),
        paths: [one.paths, other.paths].concat(),
        is_whole: one.is_whole || other.is_whole,
    }
}
