//! Keeps the commits that an agent made in its copy, and adds them to other repositories.
//!
//! A kept ref has a short name: a branch's own, `tags/NAME`, `stash-NUMBER` or `detached-COMMIT`.

mod collecting;
mod restoring;

pub(crate) use self::{
    collecting::{collect, new_tips},
    restoring::{carry_over, import},
};

const TAG_PREFIX: &str = "tags/";
const DETACHED_PREFIX: &str = "detached-";
/// Where git-lfs keeps its files, within a git folder.
const LFS_OBJECTS: &str = "lfs/objects";

/// Converts a short name to the full name of a tag or a branch.
fn full_name(name: &str) -> String {
    if name.starts_with(TAG_PREFIX) {
        format!("refs/{name}")
    } else {
        format!("refs/heads/{name}")
    }
}

fn short_name(name: &str) -> &str {
    name.strip_prefix("refs/heads/")
        .or(name.strip_prefix("refs/"))
        .unwrap_or(name)
}
