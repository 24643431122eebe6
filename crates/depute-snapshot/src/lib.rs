#![doc = include_str!("../README.md")]

mod activity;
mod batches;
mod changes;
mod entry;
mod events;
mod heartbeat;
mod ignores;
mod killed;
mod manifest;
mod opener;
mod path_key;
mod rebuilt;
mod recovery;
mod refs;
mod repositories;
mod scanner;
mod snapshot;
mod stat;
mod store;
mod tracked_tree;
mod tracker;
mod watch;

pub use batches::in_batches;
pub use entry::{Difference, GitRole, SnapshotEntry, Unlisted};
pub use heartbeat::Heartbeat;
pub use killed::KilledWatch;
pub use opener::Opener;
pub use rebuilt::Rebuilt;
pub use scanner::{ScannedPath, Scanner};
pub use snapshot::Snapshot;
pub use stat::{FileId, FileKind, Stat};
pub use store::{MAX_FILE_BYTES, MAX_TOTAL_BYTES, within_limits};
pub use watch::{OwnWrite, Watch, Watched};
