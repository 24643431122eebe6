//! What is recorded of a run, and what comes back to resume it.

mod brief;
#[cfg(feature = "diff")]
mod comparing;
mod edit;
#[cfg(feature = "diff")]
mod hunks;
mod step;
mod transcript;

pub use brief::Brief;
#[cfg(feature = "diff")]
pub use comparing::{common_ends, compare};
pub use edit::{Content, Edit};
pub use step::{FileChange, Recorder, RecorderSource, Step};
pub use transcript::{CallState, News, Transcript};
