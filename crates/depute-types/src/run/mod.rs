//! A run: its id, its events, stopping it, and what came of it.

mod cancel;
mod event;
mod evidence;
mod id;
mod isolation;
mod report;
mod wait;

pub use cancel::Cancel;
pub use event::{Event, EventKind, Observer};
pub use evidence::{CallCounts, Verification};
pub use id::RunId;
pub use isolation::{Isolation, IsolationState};
pub use report::{Report, Status};
pub use wait::WaitCause;
