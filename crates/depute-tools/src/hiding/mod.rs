//! Keeps the files that rules withhold from a command. Where one can't be hidden, its lines are removed from the output.

mod duplicates;
mod exposed;
mod lines;
mod past_files;

use std::{
    process::Command,
    time::{Duration, Instant},
};

use camino::Utf8PathBuf;
use depute_confine::Reach;
use depute_types::ToolContext;

pub(crate) use self::{exposed::Exposed, past_files::PastFiles};
use crate::{confinement::Cell, git, workspace::Workspace};

/// Each is a mount, and the time for one grows with their number.
const MAX_HIDDEN: usize = 300;
/// A long history takes long to search for what it never held.
const PATIENCE: Duration = Duration::from_secs(2);
/// Git then tells an unchanged file by its size and time, which are all that a hidden one has.
const GIT_SETTINGS: [(&str, &str); 2] =
    [("core.checkStat", "minimal"), ("core.trustctime", "false")];

/// Hides what it can, and gives the rest.
pub(crate) fn hide(
    workspace: &Workspace,
    command: &mut Command,
    confined: Option<(&Cell, &mut Reach)>,
    context: &ToolContext,
) -> Exposed {
    let mut withheld = context
        .screen
        .as_ref()
        .map(|screen| screen.withheld())
        .unwrap_or_default();
    let Some((cell, reach)) = confined else {
        return Exposed::open(withheld);
    };
    withheld.retain(|path| reach.reads(path));
    let (mut exposed, mut hidden): (Vec<_>, Vec<_>) = withheld
        .into_iter()
        .partition(|path| cell.confiner.exposes(reach, path));
    exposed.extend(hidden.drain(MAX_HIDDEN.min(hidden.len())..));

    if !hidden.is_empty() && may_be_committed(workspace, &hidden, context) {
        if cell.confiner.disguises_hidden(reach) {
            // Git would take them for deleted, and commit that.
            exposed
                .extend(hidden.extract_if(.., |path| path.starts_with(workspace.sandbox.base())));
        } else {
            reach.covers(&cell.covers);
            tell_git(command, workspace);
        }
    }
    hidden.into_iter().for_each(|path| reach.hide(path));
    Exposed::open(exposed)
}

fn tell_git(command: &mut Command, workspace: &Workspace) {
    let known: usize = workspace
        .variable("GIT_CONFIG_COUNT")
        .and_then(|count| count.parse().ok())
        .unwrap_or(0);
    for (number, (key, value)) in (known.min(1000)..).zip(GIT_SETTINGS) {
        command
            .env(format!("GIT_CONFIG_KEY_{number}"), key)
            .env(format!("GIT_CONFIG_VALUE_{number}"), value);
        command.env("GIT_CONFIG_COUNT", (number + 1).to_string());
    }
}

/// Git is asked again only when the files differ.
fn may_be_committed(workspace: &Workspace, files: &[Utf8PathBuf], context: &ToolContext) -> bool {
    let (mut known, start) = (workspace.committed.lock(), Instant::now());
    if known.0 != files {
        let is_stopped = || context.cancel.is_cancelled() || start.elapsed() > PATIENCE;
        let holds =
            git::open(workspace).and_then(|repository| repository.holds_any(files, &is_stopped));
        *known = (files.to_vec(), holds.unwrap_or_else(|_| is_stopped()));
    }
    known.1
}
