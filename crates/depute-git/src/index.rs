//! Reads a repository's index.

use std::collections::BTreeMap;

use camino::Utf8Path;

use crate::{error::Error, folder::GitFolder, history::CommittedFile, process};

const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;
/// The flag of an entry whose file git expects to be missing.
const SKIP_WORKTREE: u32 = 1 << 30;

/// What the index says of one file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IndexEntry {
    /// The object of its staged version.
    pub object: String,
    /// Whether git expects the file to be missing, as it does outside a sparse checkout.
    pub is_absent: bool,
    /// Whether a merge has left a conflict in it.
    pub is_unmerged: bool,
    size: u64,
    /// In nanoseconds.
    modified: i64,
}

impl IndexEntry {
    /// Whether git last saw the file with this size and time of modification, in nanoseconds. The file is then its
    /// staged version, whatever filter lies between the two.
    pub fn describes(&self, size: u64, modified: i64) -> bool {
        // The index holds only the low 32 bits of a size.
        self.size == size & u64::from(u32::MAX) && self.modified == modified
    }
}

impl GitFolder {
    /// Each file and submodule in the index. A folder outside a sparse checkout is one entry.
    pub fn staged_files(&self) -> Result<Vec<CommittedFile>, Error> {
        let listed = self.text(&["ls-files", "--stage", "--sparse", "-z"])?;
        // Each entry is `MODE OBJECT STAGE\tPATH`.
        let parse = |entry: &str| {
            let (fields, path) = entry.split_once('\t')?;
            let mut fields = fields.split(' ');
            Some(CommittedFile {
                path: path.into(),
                mode: u32::from_str_radix(fields.next()?, 8).ok()?,
                object: fields.next()?.into(),
            })
        };
        Ok(listed.split('\0').filter_map(parse).collect())
    }

    /// The path of each tracked file and submodule, from the top, sorted by bytes.
    pub fn tracked_paths(&self) -> Result<Vec<Vec<u8>>, Error> {
        let listed = self.run(&["ls-files", "-z"])?;
        Ok(listed
            .split(|&byte| byte == 0)
            .filter(|path| !path.is_empty())
            .map(Vec::from)
            .collect())
    }

    /// Each entry of the index in `file`, by its path from the top.
    pub fn index_entries(&self, file: &Utf8Path) -> Result<BTreeMap<String, IndexEntry>, Error> {
        let mut command = self.command(&["ls-files", "-z", "--stage", "--debug"]);
        command.env("GIT_INDEX_FILE", file);
        let listed = self.text_output(command, &[])?;
        let mut rest = listed.as_str();
        Ok(std::iter::from_fn(|| next_entry(&mut rest)).collect())
    }

    /// Brings the index from the commit `from` to the later commit `to`, and has `branch` name that,
    /// or else `HEAD` itself. What was staged stays. It touches no file of the working tree.
    pub fn advance(&self, from: &str, to: &str, branch: Option<&str>) -> Result<(), Error> {
        if self.run(&["read-tree", "-m", "-i", from, to]).is_err() {
            self.run(&["read-tree", "--reset", "-i", to])?;
        }
        self.run(&["update-ref", "--no-deref", branch.unwrap_or("HEAD"), to])?;
        if let Some(branch) = branch {
            self.run(&["symbolic-ref", "HEAD", branch])?;
        }
        Ok(())
    }

    /// Has git take these tracked paths for unchanged though they are missing, as it does in a
    /// sparse checkout.
    ///
    /// Writing an index may run a filter, so the folder must not have the project's own
    /// configuration yet.
    pub fn mark_absent(&self, paths: &[Vec<u8>]) -> Result<(), Error> {
        let mut command = self.command(&["update-index", "-z", "--skip-worktree", "--stdin"]);
        process::ignore_users_configuration(&mut command);
        let mut input = Vec::new();
        for path in paths {
            input.extend_from_slice(path);
            input.push(0);
        }
        self.output(command, &input)?;
        Ok(())
    }
}

/// Takes one entry off the start of `text`: a line `MODE OBJECT STAGE\tPATH\0`, and five lines of
/// details.
fn next_entry(text: &mut &str) -> Option<(String, IndexEntry)> {
    let (heading, rest) = text.split_once('\0')?;
    let (fields, path) = heading.split_once('\t')?;
    let (_, rest) = rest.split_once("mtime: ")?;
    let (seconds, rest) = rest.split_once(':')?;
    let (nanoseconds, rest) = rest.split_once('\n')?;
    let (_, rest) = rest.split_once("size: ")?;
    let (size, rest) = rest.split_once('\t')?;
    let (flags, rest) = rest.strip_prefix("flags: ")?.split_once('\n')?;
    *text = rest;

    let seconds: i64 = seconds.parse().ok()?;
    let nanoseconds: i64 = nanoseconds.parse().ok()?;
    let entry = IndexEntry {
        object: fields.split(' ').nth(1)?.into(),
        is_absent: u32::from_str_radix(flags, 16).ok()? & SKIP_WORKTREE != 0,
        is_unmerged: !fields.ends_with(" 0"),
        size: size.parse().ok()?,
        modified: seconds * NANOSECONDS_PER_SECOND + nanoseconds,
    };
    Some((path.into(), entry))
}
