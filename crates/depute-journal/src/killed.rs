//! Completes the record of a run whose process was killed during a command.

use std::{collections::BTreeMap, io};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_snapshot::KilledWatch;
use depute_types::{Recorder, RunId, Step};

/// The agents whose commands never ended, by the folder of the snapshot that they ran under.
pub(crate) type OpenCommands = BTreeMap<Utf8PathBuf, Owners>;

/// The agent of each command that never ended.
#[derive(Default)]
pub(crate) struct Owners {
    pub(crate) foreground: Vec<RunId>,
    pub(crate) background: Vec<RunId>,
    /// Whether the snapshot is of a folder that is added to the project.
    pub(crate) is_added_folder: bool,
}

/// Records what the open `commands` of `run` had changed. If a snapshot is gone, the record keeps its gap.
pub(crate) fn recover(
    run: &RunId,
    commands: OpenCommands,
    git_for: impl Fn(&Utf8Path) -> Git,
    recorder: &dyn Recorder,
) -> io::Result<()> {
    for (snapshot, owners) in commands {
        let Some(watch) = KilledWatch::claim(&snapshot) else {
            continue;
        };
        let mut changes = watch.changes(&git_for(watch.project()))?;
        changes.is_background = owners.foreground.is_empty();
        let author = match (&owners.foreground[..], &owners.background[..]) {
            ([agent], _) | ([], [agent]) => agent,
            // Nobody can tell which of several commands changed a file.
            _ => run,
        };
        let mut endings = [Step::CommandEnded, Step::BackgroundCommandEnded];
        if owners.is_added_folder {
            changes.make_absolute(watch.project());
            endings = [Step::AddedFolderRecorded; 2];
        }
        recorder.record(author, Step::Commanded(&changes))?;
        for (agents, ending) in [&owners.foreground, &owners.background]
            .into_iter()
            .zip(endings)
        {
            for agent in agents {
                recorder.record(agent, ending)?;
            }
        }
        watch.release(run);
    }
    Ok(())
}
