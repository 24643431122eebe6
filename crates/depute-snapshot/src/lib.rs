#![doc = include_str!("../README.md")]

mod batches;
mod changes;
mod entry;
mod events;
mod heartbeat;
mod ignores;
mod killed;
mod lifeline;
mod manifest;
mod opener;
mod rebuilt;
mod repositories;
mod scanner;
mod snapshot;
mod stat;
mod store;
mod tracker;
mod watch;

#[doc(hidden)]
pub use batches::in_batches;
pub use entry::{Difference, Entry};
pub use heartbeat::Heartbeat;
pub use killed::KilledWatch;
pub use opener::Opener;
pub use rebuilt::Rebuilt;
pub use scanner::{Found, Role, Scanner, Unlisted};
pub use snapshot::Snapshot;
pub use stat::{Kind, Stat};
pub use store::{MAX_FILE_BYTES, MAX_TOTAL_BYTES, within_limits};
pub use watch::{OwnWrite, Watch, Watched};
