//! Keeps the files that rules withhold from a command, or tells the user that it can't.

use camino::Utf8PathBuf;
use depute_confine::{Confiner, Reach};
use depute_types::ToolContext;

use crate::{git, workspace::Workspace};

/// Each is a mount, and the time for one grows with their number.
const MAX_HIDDEN: usize = 300;

pub(crate) fn hide(workspace: &Workspace, confined: Option<(&Confiner, &mut Reach)>, context: &ToolContext) {
    let withheld = context.screen.as_ref().map(|screen| screen.withheld()).unwrap_or_default();
    let cause = match confined {
        _ if withheld.is_empty() => return,
        None => "commands aren't confined",
        Some((confiner, reach)) => {
            let withheld = Vec::from_iter(withheld.into_iter().filter(|path| reach.reads(path)));
            withheld.iter().take(MAX_HIDDEN).for_each(|path| reach.hide(path));
            match &withheld[..] {
                all if all.iter().any(|path| confiner.exposes(reach, path)) => {
                    "Landlock can't hide a file in a writable folder, as bubblewrap can"
                }
                all if all.len() > MAX_HIDDEN => "only 300 can be hidden; name their folders instead",
                all if is_committed(workspace, all, context) => "git's history holds some of them",
                _ => return,
            }
        }
    };
    context.warn(format!("commands can read files that a `read` rule covers, since {cause}"));
}

/// Git is asked again only when the files differ.
fn is_committed(workspace: &Workspace, files: &[Utf8PathBuf], context: &ToolContext) -> bool {
    let mut known = workspace.committed.lock();
    if known.0 != files {
        let is_stopped = || context.cancel.is_cancelled();
        let tracked = git::open(workspace).and_then(|repository| repository.tracks_any(files, &is_stopped));
        *known = (files.to_vec(), tracked.unwrap_or(false));
    }
    known.1
}
