//! Reads a repository's branches, tags and stashes, and adds to them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{error::Error, folder::GitFolder};

const STASH: &str = "refs/stash";
/// Git wants a name for the reflog even where the user has set none.
const FALLBACK_IDENTITY: [(&str, &str); 2] = [
    ("GIT_COMMITTER_NAME", "Depute"),
    ("GIT_COMMITTER_EMAIL", "depute@localhost"),
];

/// Where a repository's own names point. Remote-tracking branches are left out, since a fetch brings them back.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refs {
    /// The commit that is checked out, unless there is none yet.
    pub head: Option<String>,
    /// The full name of the branch that is checked out, if it has a commit.
    pub branch: Option<String>,
    /// Each branch, tag and set of notes, by its full name.
    pub named: BTreeMap<String, String>,
    /// The stashes, latest first.
    pub stashes: Vec<Stash>,
}

/// One entry of `git stash list`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stash {
    /// Its commit.
    pub commit: String,
    /// Its message.
    pub message: String,
}

impl GitFolder {
    /// The repository's refs as they are now.
    pub fn refs(&self) -> Result<Refs, Error> {
        let format = "--format=%(objectname) %(refname) %(HEAD)";
        let listed = self.text(&[
            "for-each-ref",
            format,
            "refs/heads",
            "refs/tags",
            "refs/notes",
            STASH,
        ])?;
        let mut refs = Refs::default();
        for line in listed.lines() {
            let mut fields = line.split(' ');
            let (Some(object), Some(name)) = (fields.next(), fields.next()) else {
                continue;
            };
            if name == STASH {
                let entries = self.reflog(STASH)?.into_iter();
                refs.stashes = entries
                    .map(|(commit, message)| Stash { commit, message })
                    .collect();
                continue;
            }
            let is_checked_out = fields.next() == Some("*");
            if is_checked_out {
                refs.head = Some(object.into());
                refs.branch = Some(name.into());
            }
            refs.named.insert(name.into(), object.into());
        }
        if refs.head.is_none() {
            let detached = self.text(&["rev-parse", "--quiet", "--verify", "HEAD"]);
            refs.head = detached.ok().map(|commit| commit.trim().to_owned());
        }
        Ok(refs)
    }

    /// Each commit that a ref has pointed to, latest first, with git's message on how it got there.
    pub fn reflog(&self, name: &str) -> Result<Vec<(String, String)>, Error> {
        let listed = self.text(&[
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--format=%H %gs",
            name,
            "--",
        ])?;
        let entries = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(entries
            .map(|(commit, message)| (commit.into(), message.into()))
            .collect())
    }

    /// Makes a ref with this full name. It fails if there is one already, so it never moves a branch.
    pub fn create_ref(&self, name: &str, object: &str) -> Result<(), Error> {
        self.move_ref(name, "", object)
    }

    /// Points the ref with this full name at `new`. It fails unless the ref is at `old`.
    pub fn move_ref(&self, name: &str, old: &str, new: &str) -> Result<(), Error> {
        self.run(&["update-ref", "--no-deref", "--", name, new, old])?;
        Ok(())
    }

    /// Has `HEAD` name what it names in `refs`. It touches no file of the working tree.
    pub fn set_head(&self, refs: &Refs) -> Result<(), Error> {
        if let Some(branch) = &refs.branch {
            self.run(&["symbolic-ref", "HEAD", branch])?;
        } else if let Some(commit) = &refs.head {
            self.run(&["update-ref", "--no-deref", "HEAD", commit])?;
        }
        Ok(())
    }

    /// Whether a ref may have this full name.
    pub fn is_valid_name(&self, name: &str) -> bool {
        self.run(&["check-ref-format", name]).is_ok()
    }

    /// Puts a stash on top of the others.
    pub fn push_stash(&self, stash: &Stash) -> Result<(), Error> {
        // The list of stashes is this ref's log. If that has expired, git adds no line for the commit that it names.
        if self.reflog(STASH).is_ok_and(|log| log.is_empty()) {
            let _ = self.run(&["update-ref", "-d", STASH, &stash.commit]);
        }
        let mut command = self.command(&[
            "update-ref",
            "--create-reflog",
            "-m",
            &stash.message,
            "--",
            STASH,
            &stash.commit,
        ]);
        command.envs(FALLBACK_IDENTITY);
        self.output(command, &[])?;
        Ok(())
    }

    /// Whether `later` is `earlier`, or comes after it.
    pub fn is_ancestor(&self, earlier: &str, later: &str) -> bool {
        self.run(&["merge-base", "--is-ancestor", earlier, later])
            .is_ok()
    }

    /// The short name and the subject of each commit that `later` has and `earlier` lacks, latest first, and at most
    /// `limit` of them.
    pub fn commits_between(
        &self,
        earlier: &str,
        later: &str,
        limit: usize,
    ) -> Result<Vec<String>, Error> {
        let count = format!("--max-count={limit}");
        let range = format!("{earlier}..{later}");
        let listed = self.text(&[
            "log",
            "--no-show-signature",
            "--format=%h %s",
            &count,
            &range,
            "--",
        ])?;
        Ok(listed.lines().map(str::to_owned).collect())
    }

    /// A commit and its first parents, latest first, and at most `limit` of them.
    pub fn first_parents(&self, commit: &str, limit: usize) -> Result<Vec<String>, Error> {
        let listed = self.text(&[
            "rev-list",
            "--first-parent",
            &format!("--max-count={limit}"),
            commit,
            "--",
        ])?;
        Ok(listed.lines().map(str::to_owned).collect())
    }
}
