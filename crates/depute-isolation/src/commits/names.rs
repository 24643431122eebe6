//! The names under which refs and large files are kept.
//!
//! A kept ref has a short name: a branch's own, `tags/NAME`, `stash-NUMBER` or `detached-COMMIT`. A ref of `git notes`
//! keeps its full name, since a branch may well be called `notes/NAME`.

const TAG_PREFIX: &str = "tags/";
pub(super) const NOTES_PREFIX: &str = "refs/notes/";
pub(super) const DETACHED_PREFIX: &str = "detached-";
/// Where git-lfs keeps its files, within a git folder.
pub(super) const LFS_OBJECTS: &str = "lfs/objects";

/// Converts a short name to the full name of a tag, a branch or a ref of notes.
pub(super) fn full_name(name: &str) -> String {
    if name.starts_with(NOTES_PREFIX) {
        name.to_owned()
    } else if name.starts_with(TAG_PREFIX) {
        format!("refs/{name}")
    } else {
        format!("refs/heads/{name}")
    }
}

pub(super) fn short_name(name: &str) -> &str {
    if name.starts_with(NOTES_PREFIX) {
        return name;
    }
    name.strip_prefix("refs/heads/")
        .or(name.strip_prefix("refs/"))
        .unwrap_or(name)
}

/// Splits a short name that is no branch's into the prefix that says what it is, and the rest.
pub(super) fn split_kind(name: &str) -> Option<(&'static str, &str)> {
    [TAG_PREFIX, NOTES_PREFIX]
        .into_iter()
        .find_map(|prefix| Some((prefix, name.strip_prefix(prefix)?)))
}
