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
        let distinct: BTreeSet<_> = listed.lines().collect();
        distinct.into_iter().map(str::to_owned).collect()
    }

    /// Every version of the files at or beneath `paths` in the history of `tips`, less the history
    /// of `known`. The latest come first. A [removal](CommittedFile::is_removal) is a version too.
    pub fn versions_of(
        &self,
        paths: &[&str],
        tips: &[String],
        known: &[String],
    ) -> Result<Vec<CommittedFile>, Error> {
        if paths.is_empty() || tips.is_empty() {
            return Ok(Vec::new());
        }
        let commits =
            self.list_revisions(&[&["--full-history", "--"], paths].concat(), tips, known)?;
        let mut command = self.command(&["diff-tree", "--stdin", "-r", "-m", "--root", "-z"]);
        command
            .args(["--no-commit-id", "--no-renames", "--"])
            .args(paths);
        let listed = self.text_output(command, commits.as_bytes())?;
        let fields: Vec<_> = listed.split('\0').collect();
        let (changes, _) = fields.as_chunks();
        Ok(changes
            .iter()
            .filter_map(|[change, path]| version_after(change, path))
            .collect())
    }

    /// The earliest commit that brings this version, in the history of `tips` less that of `known`.
    pub fn first_commit_with(
        &self,
        version: &CommittedFile,
        tips: &[String],
        known: &[String],
    ) -> Result<Option<String>, Error> {
        let path = version.path.as_str();
        let oldest_first = ["--full-history", "--topo-order", "--reverse", "--", path];
        let commits = self.list_revisions(&oldest_first, tips, known)?;
        // `D` selects the removals, and `d` all other changes.
        let kind = if version.is_removal() { "D" } else { "d" };
        let mut command = self.command(&["diff-tree", "--stdin", "-r", "-m", "--root", "-s"]);
        command
            .arg(format!("--diff-filter={kind}"))
            .arg(format!("--find-object={}", version.object))
            .args(["--no-renames", "--", path]);
        let listed = self.text_output(command, commits.as_bytes())?;
        Ok(listed.split_whitespace().next().map(str::to_owned))
    }

    /// The short names of the branches and other refs whose history has this commit.
    pub fn refs_containing(&self, commit: &str) -> Result<Vec<String>, Error> {
        let format = "--format=%(refname:short)";
        let listed = self.text(&["for-each-ref", format, "--contains", commit])?;
        Ok(listed.lines().map(str::to_owned).collect())
    }

    /// The paths that a merge or a rebase has left in conflict.
    pub fn conflicts(&self) -> Result<BTreeSet<String>, Error> {
        let listed = self.text(&["ls-files", "--unmerged", "-z"])?;
        Ok(listed
            .split('\0')
            .filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned()))
            .collect())
    }

    /// The latest commit in the history of `HEAD` that is in the history of `tips` too.
    pub fn latest_shared_with_head(&self, tips: &[String]) -> Result<Option<String>, Error> {
        let listed = self.list_revisions(&["--boundary"], &["HEAD".into()], tips)?;
        if listed.is_empty() {
            return Ok(Some(self.text(&["rev-parse", "HEAD"])?.trim().to_owned()));
        }
        let boundary = listed.lines().find_map(|line| line.strip_prefix('-'));
        Ok(boundary.map(str::to_owned))
    }

    /// Each content that `tips`, the stashes or the index lead to and `known` doesn't, as its object
    /// and one of its paths.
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
        Ok(self
            .list_revisions(&options, tips, known)?
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(object, path)| (object.to_owned(), path.to_owned()))
            .collect())
    }

    /// Runs `git rev-list` on the history of `tips`, less the history of `known`.
    fn list_revisions(
        &self,
        arguments: &[&str],
        tips: &[String],
        known: &[String],
    ) -> Result<String, Error> {
        let mut command = self.command(&["rev-list", "--ignore-missing", "--stdin"]);
        command.args(arguments);
        // A graft would give an old commit a parent that a command has made.
        command.env("GIT_GRAFT_FILE", "/dev/null/none");
        let mut revisions: Vec<_> = known.iter().map(|commit| format!("^{commit}")).collect();
        revisions.extend_from_slice(tips);
        self.text_output(command, revisions.join("\n").as_bytes())
    }
}

/// The version that one change of `git diff-tree` leaves at `path`.
fn version_after(change: &str, path: &str) -> Option<CommittedFile> {
    let fields: Vec<_> = change.split(' ').collect();
    let [_old_mode, new_mode, old_object, new_object, _status] = fields[..] else {
        return None;
    };
    let mode = u32::from_str_radix(new_mode, 8).ok()?;
    let object = if mode == 0 { old_object } else { new_object };
    Some(CommittedFile {
        path: path.into(),
        object: object.into(),
        mode,
    })
}
