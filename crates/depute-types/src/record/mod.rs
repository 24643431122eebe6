//! What is recorded of a run, and what comes back to resume it.

mod brief;
mod edit;
#[cfg(feature = "diff")]
mod hunks;
mod step;
mod transcript;

pub use brief::Brief;
pub use edit::{Content, Edit};
pub use step::{FileChange, Recorder, RecorderSource, Step};
pub use transcript::{CallState, News, Transcript};
