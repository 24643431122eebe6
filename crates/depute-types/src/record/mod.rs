//! What is recorded of a run, and what comes back to resume it.

mod brief;
mod commands;
mod edit;
mod kept;
mod pace;
mod periods;
mod prompt;
mod step;
mod transcript;
mod workflow;

pub use brief::{Brief, RunKind, SpawnedBy};
pub use commands::{
    ChangedFile, ChangedFolder, ChangedRef, ChangedRepository, CommandChanges, Loss, LossCause,
    SavedBytes, SavedFile,
};
pub use edit::{Content, Edit};
pub use kept::{KeptChange, KeptCommits, KeptRef, MergedFile, Surprise};
pub use pace::{Pace, ResultBounds};
pub use periods::{Period, Periods};
pub use prompt::{Prompt, PromptState};
pub use step::{FileChange, Recorder, RecorderSource, Step};
pub use transcript::{CallState, News, Transcript};
pub use workflow::{CommandResult, Script, ScriptCall};
