//! Gathers all that was done in a copy, before that is removed.

use std::collections::BTreeMap;

use camino::Utf8Path;
use depute_text as text;
use depute_types::{Content, Isolation, KeptChange, Surprise};

use crate::{
    Error, WorkingCopy, commits,
    edits::{self, Change, Work},
    examiner::Examiner,
    surprises,
    written::Written,
};

/// The one bit of a file's mode that git keeps.
pub(crate) const EXECUTABLE: u32 = 0o100;

/// Also gives a warning for each thing that can't be kept.
pub(crate) fn harvest(copy: &WorkingCopy) -> Result<(KeptChange, Vec<String>), Error> {
    let written = Written::read(&copy.folder);
    let Work {
        mut changes,
        new_repositories,
        dropped,
    } = edits::find(copy, &written)?;
    let mut warnings = Vec::from_iter(unkept(copy));
    if !dropped.is_empty() {
        let dropped = text::quoted(&dropped);
        warnings.push(format!(
            "its change to {} is not kept, since a build may have made it",
            text::cut(&dropped, 500)
        ));
    }
    let repositories = &copy.manifest.repositories;
    let is_gone = |tree: &Utf8Path| {
        tree != ""
            && copy
                .root()
                .join(tree)
                .join(".git")
                .symlink_metadata()
                .is_err()
    };
    let may_have_moved = repositories
        .iter()
        .any(|repository| is_gone(&repository.tree));
    for tree in &new_repositories {
        // Without its repository, which lies elsewhere, a submodule's files would only be in git's way.
        if copy.root().join(tree).join(".git").is_file() && !may_have_moved {
            changes.retain(|change| !change.edit.path.starts_with(tree));
        }
        let place = if tree == "" {
            "the project".into()
        } else {
            format!("`{tree}`")
        };
        let has_files = changes
            .iter()
            .any(|change| change.edit.path.starts_with(tree));
        let files = if has_files {
            "though its files are"
        } else {
            "nor are its files"
        };
        warnings.push(format!(
            "the repository that it made in {place} is not kept, {files}"
        ));
    }

    let owner = |path: &Utf8Path| {
        repositories
            .iter()
            .rposition(|repository| path.starts_with(&repository.tree))
    };
    let mut by_owner = BTreeMap::<_, Vec<_>>::new();
    for change in changes {
        by_owner
            .entry(owner(&change.edit.path))
            .or_default()
            .push(change);
    }
    let left = Vec::from_iter(repositories.iter().map(|repository| {
        let git = repository.in_copy_if_sound(copy)?;
        git.refs().ok().map(|refs| (git, refs))
    }));

    let mut kept = KeptChange::default();
    let mut surprises = Vec::new();
    let mut examiners = Vec::new();
    for (number, (repository, left)) in repositories.iter().zip(&left).enumerate() {
        let Some(layout) = repository.original(&copy.project) else {
            continue;
        };
        let original = copy.git.folder(layout.own);
        let examiner = Examiner {
            copy,
            repository,
            original,
            left: left.as_ref(),
            written: &written,
        };
        let (tree, own) = (&repository.tree, by_owner.entry(Some(number)).or_default());
        match left {
            Some((git, refs)) => {
                kept.commits
                    .extend(commits::keep(&examiner, git, refs, &mut warnings)?)
            }
            None if is_gone(tree) => {}
            None => warnings.push(
                "it left a repository in its copy unreadable, so no commit there is kept".into(),
            ),
        }
        let is_on_other_base = surprises.iter().any(|it: &Surprise| it.is_whole);
        if is_gone(tree) && is_on_other_base {
            // The other commit has no such submodule.
            own.retain(|change| change.edit.new.is_some());
        } else if is_gone(tree) {
            let reason = format!(
                "a command removed or moved the repository in `{tree}`, and a merge changes only files"
            );
            let paths = own.iter().map(|change| change.edit.path.clone()).collect();
            surprises.extend((!own.is_empty()).then_some(Surprise {
                reason,
                paths,
                is_whole: false,
            }));
        } else if let Some(surprise) = examiner.other_base(own)? {
            let head = left
                .as_ref()
                .and_then(|(_, refs)| refs.head.as_ref())
                .filter(|_| tree != "" && !is_on_other_base);
            warnings.extend(head.map(|commit| {
                format!("it checked {commit:.12} out in `{tree}`, which the project has not")
            }));
            surprises.push(surprise);
        } else {
            examiners.push((number, examiner));
        }
    }
    let mut changes = Vec::from_iter(by_owner.into_values().flatten());
    if changes.iter().all(is_only_rewritten) {
        return Ok((kept, warnings));
    }
    changes.sort_by(|one, other| one.edit.path.as_str().cmp(other.edit.path.as_str()));
    for (number, examiner) in examiners {
        let own = Vec::from_iter(
            changes
                .iter()
                .filter(|change| owner(&change.edit.path) == Some(number)),
        );
        surprises.extend(surprises::lost_work(&examiner, &own, &changes)?);
    }
    surprises.extend(copy.manifest.earlier_surprise.clone());
    surprises.extend(unsettled_conflicts(copy, &changes));
    kept.surprise = surprises.into_iter().reduce(joined);
    kept.edits = changes.into_iter().map(|change| change.edit).collect();
    Ok((kept, warnings))
}

/// Whether the file was written anew with the same bytes, as by a checkout and back, and so got the usual mode.
fn is_only_rewritten(change: &Change) -> bool {
    let (Some(old), Some(new)) = (&change.edit.old, &change.edit.new) else {
        return false;
    };
    let is_new_file =
        change.old_stat.map(|it| it.identity()) != change.new_stat.map(|it| it.identity());
    let is_same_to_git = (old.mode ^ new.mode) & (EXECUTABLE | Content::LINK) == 0;
    is_new_file && is_same_to_git && old.bytes == new.bytes
}

fn joined(one: Surprise, other: Surprise) -> Surprise {
    Surprise {
        reason: format!("{}; and {}", one.reason, other.reason),
        paths: [one.paths, other.paths].concat(),
        is_whole: one.is_whole || other.is_whole,
    }
}

/// What is still there of the conflicts that the copy began with.
fn unsettled_conflicts(copy: &WorkingCopy, changes: &[Change]) -> Option<Surprise> {
    let marker = format!(">>>>>>> {}", copy.agent);
    let has_marker = |content: &Option<Content>| {
        let mut lines = content
            .iter()
            .flat_map(|it| it.bytes.split(|&byte| byte == b'\n'));
        lines.any(|line| line.trim_ascii_end() == marker.as_bytes())
    };
    let edits = changes
        .iter()
        .map(|change| &change.edit)
        .filter(|_| copy.manifest.has_earlier_work);
    let unsettled = edits.filter(|edit| {
        let is_spare = edit.old.is_none() && edit.path.as_str().ends_with(Isolation::THEIRS);
        is_spare || (has_marker(&edit.new) && !has_marker(&edit.old))
    });
    let paths = Vec::from_iter(unsettled.map(|edit| edit.path.clone()));
    let reason = format!(
        "a conflict is not settled in {}",
        text::cut(&text::quoted(&paths), 500)
    );
    (!paths.is_empty()).then_some(Surprise {
        reason,
        paths: Vec::new(),
        is_whole: false,
    })
}

/// A warning for each change that lies beyond what the copy compares.
fn unkept(copy: &WorkingCopy) -> impl Iterator<Item = String> {
    let root = copy.root();
    let replaced = copy
        .manifest
        .linked
        .iter()
        .filter(move |path| !root.join(path).is_symlink());
    let replaced = replaced.map(|path| {
        format!("its change to `{path}` is not kept, since that was too large to copy")
    });

    let mut beside = Vec::new();
    let mut folder = copy.tree();
    for step in &copy.manifest.prefix {
        let names = folder
            .read_dir_utf8()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().to_owned());
        beside.extend(names.filter(|name| {
            ![step, ".git", ".gitignore", ".gitattributes"].contains(&name.as_str())
        }));
        folder.push(step);
    }
    let beside = (!beside.is_empty()).then(|| {
        format!(
            "what it wrote outside the project is not kept: {}",
            text::cut(&text::quoted(&beside), 500)
        )
    });
    replaced.chain(beside)
}
