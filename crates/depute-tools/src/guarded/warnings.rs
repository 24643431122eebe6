//! Tells the user of changes to control files that are not put back.

use std::path::Path;

use depute_types::ToolContext;

use super::survey::{FilesByPlace, Survey};

/// Each place has its own share of warnings, so that a flood in one hides nothing in another.
const MAX_WARNINGS_PER_PLACE: usize = 20;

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

/// Whether `path` is one of the hooks that `git init` writes, which never run.
pub(super) fn is_sample(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "sample")
        && path
            .parent()
            .is_some_and(|folder| folder.ends_with("hooks"))
}
