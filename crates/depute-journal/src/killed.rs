//! Completes the record of a run whose process was killed during a command.

use std::{collections::BTreeMap, io};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_snapshot::KilledWatch;
use depute_types::{Recorder, RunId, Step};

/// The agents whose commands never ended, by the folder of the snapshot that they ran under.
pub(crate) type OpenCommands = BTreeMap<Utf8PathBuf, Vec<RunId>>;

/// Records what the open `commands` of `run` had changed. If a snapshot is gone, the record keeps its gap.
pub(crate) fn recover(
    run: &RunId,
    commands: OpenCommands,
    git_for: impl Fn(&Utf8Path) -> Git,
    recorder: &dyn Recorder,
) -> io::Result<()> {
    for (snapshot, agents) in commands {
        let Some(watch) = KilledWatch::claim(&snapshot) else {
            continue;
        };
        let changes = watch.changes(&git_for(watch.project()))?;
        let author = match agents.as_slice() {
            [agent] => agent,
            // Nobody can tell which of several commands changed a file.
            _ => run,
        };
        recorder.record(author, Step::Commanded(&changes))?;
        for agent in &agents {
            recorder.record(agent, Step::CommandEnded)?;
        }
        watch.release(run);
    }
    Ok(())
}
