//! The names under which refs and large files are kept.
//!
//! A kept ref has a short name: a branch's own, `tags/NAME`, `stash-NUMBER` or `detached-COMMIT`.

pub(super) const TAG_PREFIX: &str = "tags/";
pub(super) const DETACHED_PREFIX: &str = "detached-";
/// Where git-lfs keeps its files, within a git folder.
pub(super) const LFS_OBJECTS: &str = "lfs/objects";

/// Converts a short name to the full name of a tag or a branch.
pub(super) fn full_name(name: &str) -> String {
    if name.starts_with(TAG_PREFIX) {
        format!("refs/{name}")
    } else {
        format!("refs/heads/{name}")
    }
}

pub(super) fn short_name(name: &str) -> &str {
    name.strip_prefix("refs/heads/")
        .or(name.strip_prefix("refs/"))
        .unwrap_or(name)
}
