//! Tells the user of changes to control files that are not put back.

use std::path::Path;

use depute_text::{cut, quoted};
use depute_types::ToolContext;

use super::{
    history::{History, NewVersion},
    survey::{FilesByPlace, Survey},
};

/// Each place has its own share of warnings, so that a flood in one hides nothing in another.
const MAX_WARNINGS_PER_PLACE: usize = 20;
/// Finding a version's commit takes several runs of git. Further files are only named.
const MAX_COMMIT_WARNINGS: usize = 20;
const SHORT_COMMIT_LENGTH: usize = 12;

/// Tells the user if a survey could not be finished, so that changes `when` may have been missed.
pub(super) fn warn_of_fault(survey: &Survey, when: &str, context: &ToolContext) {
    if let Some(why) = survey.fault() {
        context.warn(format!(
            "control files may have changed {when}, since {why}"
        ));
    }
}

/// Tells the user which files changed `when`, and stay so.
pub(super) fn warn_of_changes(changed: FilesByPlace, when: &str, context: &ToolContext) {
    for (place, files) in changed {
        let mut files: Vec<_> = files.into_iter().filter(|path| !is_sample(path)).collect();
        files.sort();
        for path in files.iter().take(MAX_WARNINGS_PER_PLACE) {
            context.warn(format!(
                "{} changed {when}; it steers git or agents, so look at it",
                path.display()
            ));
        }
        let more = files.len().saturating_sub(MAX_WARNINGS_PER_PLACE);
        if more > 0 {
            context.warn(format!(
                "{more} more files changed in {} {when}; look at them all",
                place.display()
            ));
        }
    }
}

/// Tells the user of versions of control files that commits beyond their `history` hold.
pub(super) fn warn_of_commits(versions: &[NewVersion], history: &History, context: &ToolContext) {
    let (first, rest) = versions.split_at(versions.len().min(MAX_COMMIT_WARNINGS));
    for version in first {
        let commit = describe_commit(version, history);
        let path = &version.committed.path;
        let change = if version.committed.is_submodule() {
            format!("moves the submodule `{path}`, whose control files may differ there")
        } else if version.committed.is_removal() {
            format!("removes the control file `{path}`")
        } else {
            format!("changes the control file `{path}`")
        };
        context.warn(format!(
            "{commit} came while a command ran, and {change}; a commit can't be put back, so look at it before you \
             check it out, merge it or push it"
        ));
    }
    if !rest.is_empty() {
        let paths = quoted(rest.iter().map(|version| &version.committed.path));
        context.warn(format!(
            "new commits have {} more changes to control files: {}; look at them all",
            rest.len(),
            cut(&paths, 1000)
        ));
    }
}

/// Names the commit that brought `version`, and the branches that have it.
fn describe_commit(version: &NewVersion, history: &History) -> String {
    let Some((mut commit, refs)) = history.origin_of(version) else {
        return "a commit".into();
    };
    commit.truncate(SHORT_COMMIT_LENGTH);
    if refs.is_empty() {
        return format!("commit {commit}");
    }
    format!("commit {commit} on {}", cut(&quoted(&refs), 200))
}

/// Whether `path` is one of the hooks that `git init` writes, which never run.
pub(super) fn is_sample(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "sample")
        && path
            .parent()
            .is_some_and(|folder| folder.ends_with("hooks"))
}
