//! Keeps the files that rules withhold from a command, or tells the user that it can't.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use camino::Utf8PathBuf;
use depute_confine::Reach;
use depute_types::ToolContext;

use crate::{confinement::Cell, git, workspace::Workspace};

/// Each is a mount, and the time for one grows with their number.
const MAX_HIDDEN: usize = 300;
/// A long history takes long to search for what it never held.
const PATIENCE: Duration = Duration::from_secs(2);
/// Git then tells an unchanged file by its size and time, which are all that a hidden one has.
const GIT_SETTINGS: [(&str, &str); 2] = [("core.checkStat", "minimal"), ("core.trustctime", "false")];

pub(crate) fn hide(
    workspace: &Workspace,
    command: &mut Command,
    confined: Option<(&Cell, &mut Reach)>,
    context: &ToolContext,
) {
    let Some(screen) = &context.screen else { return };
    let mut withheld = screen.withheld();
    let cause = match confined {
        _ if withheld.is_empty() => return,
        None => "commands aren't confined",
        Some((cell, reach)) => {
            withheld.retain(|path| reach.reads(path));
            withheld.iter().take(MAX_HIDDEN).for_each(|path| reach.hide(path));
            if withheld.iter().any(|path| cell.confiner.exposes(reach, path)) {
                "Landlock can't hide a file in a writable folder, as bubblewrap can"
            } else if withheld.len() > MAX_HIDDEN {
                "only 300 can be hidden; name their folders instead"
            } else if may_be_committed(workspace, &withheld, context) {
                reach.covers(&cell.covers);
                tell_git(command, workspace);
                "git's history may hold some of them"
            } else {
                return;
            }
        }
    };
    screen.note_exposure();
    context.warn(format!("commands can read files that a `read` rule covers, since {cause}"));
}

fn tell_git(command: &mut Command, workspace: &Workspace) {
    let known: usize =
        workspace.variable("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
    for (number, (key, value)) in (known.min(1000)..).zip(GIT_SETTINGS) {
        command.env(format!("GIT_CONFIG_KEY_{number}"), key).env(format!("GIT_CONFIG_VALUE_{number}"), value);
        command.env("GIT_CONFIG_COUNT", (number + 1).to_string());
    }
}

/// Git is asked again only when the files differ.
fn may_be_committed(workspace: &Workspace, files: &[Utf8PathBuf], context: &ToolContext) -> bool {
    let (mut known, start) = (workspace.committed.lock(), Instant::now());
    if known.0 != files {
        let is_stopped = || context.cancel.is_cancelled() || start.elapsed() > PATIENCE;
        let holds = git::open(workspace).and_then(|repository| repository.holds_any(files, &is_stopped));
        *known = (files.to_vec(), holds.unwrap_or_else(|_| is_stopped()));
    }
    known.1
}
