//! A run's state as plain data, for a front end to draw.

mod live;
mod question;
mod recorded;
mod run;
mod transcript;
mod turn;

pub use question::{Choice, QuestionSubject, QuestionView};
pub use recorded::RecordedRun;
pub use run::{AgentKind, AgentView, Detail, RunView};
pub use transcript::{Role, TranscriptItem};
pub use turn::{Activity, AgentProgress, BatchProgress, TurnView, Wait};
