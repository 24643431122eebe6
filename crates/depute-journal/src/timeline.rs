//! Reads from a record only the order in which its agents took their steps.

use camino::Utf8Path;
use depute_types::{ResultBounds, RunId};

use crate::{
    JournalError,
    format::{Entry, Line},
    lines::Lines,
};

/// One thing that happened to an agent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Moment {
    /// Its model replied.
    Replied,
    /// One of its calls ended.
    CallEnded,
    /// It was told of the end of these background children and commands.
    Notified(Vec<RunId>),
    /// Its results have had these bounds since.
    Bounded(ResultBounds),
    /// It ended.
    Finished,
}

/// The moments of every agent in the record in a run's `folder`, in order.
pub(crate) fn read(folder: &Utf8Path) -> Result<Vec<(RunId, Moment)>, JournalError> {
    let (_, mut lines) = Lines::open(folder)?;
    let mut moments = Vec::new();
    while let Some(line) = lines.next::<Line>()? {
        let moment = match line.entry {
            Entry::Replied { .. } => Moment::Replied,
            Entry::Called { .. } => Moment::CallEnded,
            Entry::Notified { ids, .. } => Moment::Notified(ids),
            Entry::Bounded(bounds) => Moment::Bounded(bounds),
            Entry::Finished { .. } => Moment::Finished,
            _ => continue,
        };
        moments.push((line.run, moment));
    }
    Ok(moments)
}
