//! Tells the user of changes to control files that are not put back.

use std::path::Path;

use depute_types::ToolContext;

use super::survey::{Changed, Survey};

const MAX_WARNINGS: usize = 20;

pub(super) fn warn_of_fault(survey: &Survey, when: &str, context: &ToolContext) {
    if let Some(why) = survey.fault() {
        context.warn(format!(
            "control files may have changed {when}, since {why}"
        ));
    }
}

/// Tells the user which files changed `when`, and stay so.
pub(super) fn warn_of_changes(changed: Changed, when: &str, context: &ToolContext) {
    // Each place has its own share, so that a flood hides little.
    for (place, files) in changed {
        let mut files = Vec::from_iter(files.into_iter().filter(|path| !is_sample(path)));
        files.sort();
        for path in files.iter().take(MAX_WARNINGS) {
            context.warn(format!(
                "{} changed {when}; it steers git or agents, so look at it",
                path.display()
            ));
        }
        if let Some(more @ 1..) = files.len().checked_sub(MAX_WARNINGS) {
            context.warn(format!(
                "{more} more files changed in {} {when}; look at them all",
                place.display()
            ));
        }
    }
}

/// Whether it is one of the hooks that `git init` writes, which never run.
pub(super) fn is_sample(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "sample")
        && path.parent().is_some_and(|it| it.ends_with("hooks"))
}
