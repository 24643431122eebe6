//! Names for drafts. A draft is written beside a file, and renamed over it once it is complete.

use std::{
    ffi::OsStr,
    sync::atomic::{AtomicU64, Ordering},
};

const PREFIX: &str = ".depute-draft-";

/// Whether `name` is that of a file that is still being written, and will be renamed when it is complete.
pub fn is_draft(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
}

/// A name that no other draft of a running process has.
pub(crate) fn unique_name() -> String {
    static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
    let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
    format!("{}{number}", prefix_for(std::process::id()))
}

/// How the name of each draft of the process `pid` starts.
pub(crate) fn prefix_for(pid: u32) -> String {
    format!("{PREFIX}{pid}-")
}
