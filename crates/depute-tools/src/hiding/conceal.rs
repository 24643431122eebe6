//! Has the sandbox hide withheld files from a command.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use camino::Utf8PathBuf;
use depute_confine::Reach;
use depute_types::ToolContext;

use super::{read_rules, state::CommittedCache, tracked, version::is_build_output};
use crate::{confinement::CommandSandbox, git, unattended, workspace::Workspace};

/// Each hidden path is a mount, and the time for one mount grows with their number.
const MAX_HIDDEN: usize = 300;
/// Searching a long history for a file that it never held is slow.
const HISTORY_TIME_LIMIT: Duration = Duration::from_secs(2);
/// With these settings, git recognises an unchanged file by its size and time, which are all that a hidden one has.
const GIT_SETTINGS: [(&str, &str); 2] =
    [("core.checkStat", "minimal"), ("core.trustctime", "false")];

/// Hides withheld files and folders from a confined command, and returns those that it can still read.
pub(crate) fn conceal(
    workspace: &Workspace,
    sandbox: &CommandSandbox,
    reach: &mut Reach,
    command: &mut Command,
    context: &ToolContext,
) -> Vec<Utf8PathBuf> {
    let Some(rules) = read_rules(context) else {
        return Vec::new();
    };
    let mut hidden = Vec::new();
    let mut exposed = Vec::new();
    for path in rules.withheld() {
        if !reach.reads(&path) {
            continue;
        }
        // A build removes and refills its output folder, which it can't do while that is hidden.
        let is_rebuilt = reach.writes(&path) && is_build_output(&path);
        if is_rebuilt || hidden.len() == MAX_HIDDEN || sandbox.confiner.exposes(reach, &path) {
            exposed.push(path);
        } else {
            hidden.push(path);
        }
    }

    if !hidden.is_empty() && may_be_committed(workspace, &hidden, context) {
        if sandbox.confiner.disguises_hidden(reach) {
            // Git would take hidden files for deleted, and commit that.
            let project = workspace.sandbox.base();
            exposed.extend(hidden.extract_if(.., |path| path.starts_with(project)));
        } else {
            // A private copy lacks the withheld files, so none is in git's way there.
            if workspace.original.is_none() && tracked::needs_tracked_files(command) {
                let unchanged = tracked::unchanged_places(&hidden, workspace);
                let is_left_to_git =
                    |path: &mut Utf8PathBuf| unchanged.contains(path) && reach.writes(path);
                exposed.extend(hidden.extract_if(.., is_left_to_git));
            }
            reach.covers(&sandbox.covers);
            for (key, value) in GIT_SETTINGS {
                unattended::add_git_setting(command, key, value);
            }
        }
    }
    for path in hidden {
        reach.hide(path);
    }
    exposed
}

/// Whether git's index or history may hold any of `paths`. If git doesn't answer in time, it may.
fn may_be_committed(workspace: &Workspace, paths: &[Utf8PathBuf], context: &ToolContext) -> bool {
    let mut cache = workspace.committed.lock();
    if cache.paths != paths {
        let start = Instant::now();
        let is_stopped = || context.cancel.is_cancelled() || start.elapsed() > HISTORY_TIME_LIMIT;
        let answer =
            git::open(workspace).and_then(|repository| repository.holds_any(paths, &is_stopped));
        *cache = CommittedCache {
            paths: paths.to_vec(),
            may_be_committed: answer.unwrap_or_else(|_| is_stopped()),
        };
    }
    cache.may_be_committed
}
