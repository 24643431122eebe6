//! The versions of files that a repository's commits hold.

use std::collections::BTreeSet;

use crate::{error::Error, folder::GitFolder};

/// One version of one file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommittedFile {
    /// Its path from the top.
    pub path: String,
    /// Its content's object.
    pub object: String,
    /// Git's mode for it, such as `0o100644`.
    pub mode: u32,
}

impl CommittedFile {
    /// Whether it stands for the file's removal. Its object is then the content that was removed.
    pub fn is_removal(&self) -> bool {
        self.mode == 0
    }

    /// Whether it is a submodule or another inner repository. Its object is then a commit there.
    pub fn is_submodule(&self) -> bool {
        self.mode == 0o160_000
    }
}

impl GitFolder {
    /// The objects that `HEAD` and the refs lead to. A repository without a commit has none.
    pub fn tips(&self) -> Vec<String> {
        let listed = self
            .text(&["show-ref", "--head", "--hash"])
            .unwrap_or_default();
        BTreeSet::from_iter(listed.lines())
            .into_iter()
            .map(str::to_owned)
            .collect()
    }

    /// Every version that the history of `tips`, less that of `known`, has of the files at or beneath these paths. The latest
    /// come first. A [removal](CommittedFile::is_removal) is a version too.
    pub fn versions_of(
        &self,
        paths: &[&str],
        tips: &[String],
        known: &[String],
    ) -> Result<Vec<CommittedFile>, Error> {
        if paths.is_empty() || tips.is_empty() {
            return Ok(Vec::new());
        }
        let commits = self.list_revisions(
            &[&["--full-history", "--"], paths].concat(),
            &(excluded(known) + &tips.join("\n")),
        )?;
        let options = [
            "diff-tree",
            "--stdin",
            "-r",
            "-m",
            "--root",
            "--no-commit-id",
            "--no-renames",
            "-z",
            "--",
        ];
        let listed = self.output(
            self.command(&[&options, paths].concat()),
            commits.as_bytes(),
        )?;
        let listed = String::from_utf8_lossy(&listed);
        let fields = Vec::from_iter(listed.split('\0'));
        // Each change is `:OLD_MODE NEW_MODE OLD_OBJECT NEW_OBJECT STATUS`, and then its path.
        let version = |change: &[&str]| {
            let facts = Vec::from_iter(change[0].split(' '));
            let mode = u32::from_str_radix(facts.get(1)?, 8).ok()?;
            Some(CommittedFile {
                path: change[1].into(),
                object: (*facts.get(if mode == 0 { 2 } else { 3 })?).into(),
                mode,
            })
        };
        Ok(fields.chunks_exact(2).filter_map(version).collect())
    }

    /// The paths that a merge or a rebase has left in conflict.
    pub fn conflicts(&self) -> Result<BTreeSet<String>, Error> {
        let listed = self.text(&["ls-files", "--unmerged", "-z"])?;
        Ok(listed
            .split('\0')
            .filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned()))
            .collect())
    }

    /// The latest commit in the history of `HEAD` that is in the history of these commits too.
    pub fn last_among(&self, tips: &[String]) -> Result<Option<String>, Error> {
        let listed = self.list_revisions(&["--boundary"], &format!("HEAD\n{}", excluded(tips)))?;
        if listed.is_empty() {
            return Ok(Some(self.text(&["rev-parse", "HEAD"])?.trim().to_owned()));
        }
        Ok(listed
            .lines()
            .find_map(|line| line.strip_prefix('-'))
            .map(str::to_owned))
    }

    /// Each content that `tips`, the stashes or the index lead to and `known` doesn't, as its object and one of its paths.
    pub fn contents_since(
        &self,
        tips: &[String],
        known: &[String],
    ) -> Result<Vec<(String, String)>, Error> {
        let options = [
            "--reflog",
            "--indexed-objects",
            "--objects",
            "--filter=object:type=blob",
            "--missing=allow-any",
        ];
        let listed =
            self.list_revisions(&options, &format!("{}{}", excluded(known), tips.join("\n")))?;
        let contents = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(contents
            .map(|(object, path)| (object.to_owned(), path.to_owned()))
            .collect())
    }

    fn list_revisions(&self, arguments: &[&str], revisions: &str) -> Result<String, Error> {
        let mut command =
            self.command(&[&["rev-list", "--ignore-missing", "--stdin"], arguments].concat());
        // A graft would give an old commit a parent that a command has made.
        command.env("GIT_GRAFT_FILE", "/dev/null/none");
        Ok(String::from_utf8_lossy(&self.output(command, revisions.as_bytes())?).into_owned())
    }
}

fn excluded(commits: &[String]) -> String {
    commits
        .iter()
        .map(|commit| format!("^{commit}\n"))
        .collect()
}
