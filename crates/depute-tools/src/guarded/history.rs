//! Tells a checkout from a planted file: a version that the user's history already had is no agent's work.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{CommittedFile, Git, GitFolder, Layout};
use depute_types::{Content, Edit, ToolContext};

/// More files than this are asked for by their folders.
const MAX_PATHS: usize = 200;

/// The commits that the repository had when the run's first command began.
#[derive(Debug, Default)]
pub(super) struct History {
    repository: Option<(GitFolder, Utf8PathBuf)>,
    tips: Vec<String>,
    /// The run, or the turn of a conversation, for which they were taken.
    run: Option<Weak<ToolContext>>,
}

impl History {
    /// Looks at the repository again, if this caller's run is a new one.
    pub(super) fn renew(&mut self, git: &Git, project: &Utf8Path, caller: &ToolContext) {
        let run = caller.whole_run.as_ref().map(Arc::downgrade).unwrap_or_default();
        if self.run.as_ref().is_some_and(|known| known.ptr_eq(&run)) {
            return;
        }
        self.run = Some(run);
        self.repository = Layout::of(project).ok().map(|layout| (git.folder(layout.own), layout.top));
        self.tips = self.repository.as_ref().map(|(folder, _)| folder.tips()).unwrap_or_default();
    }

    /// The paths of those of these edits that a checkout could have made. Their paths are absolute.
    pub(super) fn checkouts_among(&self, edits: &[&Edit]) -> BTreeSet<Utf8PathBuf> {
        let Some((folder, top)) = self.repository.as_ref().filter(|_| !self.tips.is_empty()) else {
            return BTreeSet::new();
        };
        let in_tree = |edit: &Edit| edit.path.starts_with(top) && edit.path.iter().all(|name| name != ".git");
        let edits = Vec::from_iter(edits.iter().copied().filter(|edit| in_tree(edit)));
        // What git can't answer for is put back, and kept.
        self.ask_git(folder, top, &edits).unwrap_or_default()
    }

    fn ask_git(
        &self,
        folder: &GitFolder,
        top: &Utf8Path,
        edits: &[&Edit],
    ) -> Result<BTreeSet<Utf8PathBuf>, depute_git::Error> {
        if edits.is_empty() {
            return Ok(BTreeSet::new());
        }
        let paths = Vec::from_iter(edits.iter().filter_map(|edit| edit.path.strip_prefix(top).ok()));
        let asked = |path: &&'_ Utf8Path| match paths.len() > MAX_PATHS {
            true => path.iter().next().unwrap_or_default().to_owned(),
            false => path.to_string(),
        };
        let asked = BTreeSet::from_iter(paths.iter().map(asked));
        let committed = folder.versions_of(&Vec::from_iter(asked.iter().map(String::as_str)), &self.tips)?;

        // A removal is a checkout's if git has what was removed, and the user's part of the new branch lacks the file.
        let has_removal = edits.iter().any(|edit| edit.new.is_none());
        let base = if has_removal { folder.last_among(&self.tips)? } else { None };
        let in_base = base.map(|commit| folder.files_of(&commit)).transpose()?;

        let contents =
            Vec::from_iter(edits.iter().filter_map(|edit| edit.new.as_ref().or(edit.old.as_ref())));
        // Git may have converted the line ends.
        let converted = Vec::from_iter(contents.iter().map(|it| without_carriage_returns(&it.bytes)));
        let as_they_are = folder.hash_blobs(&Vec::from_iter(contents.iter().map(|it| &it.bytes[..])))?;
        let as_converted = folder.hash_blobs(&Vec::from_iter(converted.iter().map(Vec::as_slice)))?;

        let mut checkouts = BTreeSet::new();
        let objects = as_they_are.into_iter().zip(as_converted);
        for (((edit, path), content), objects) in edits.iter().zip(paths).zip(contents).zip(objects) {
            let version =
                |object| CommittedFile { path: path.to_string(), object, mode: mode_in_git(content) };
            let is_committed =
                <[String; 2]>::from(objects).map(version).iter().any(|it| committed.contains(it));
            let is_due =
                edit.new.is_some() || in_base.as_ref().is_some_and(|it| !it.contains_key(path.as_str()));
            if is_committed && is_due {
                checkouts.insert(edit.path.clone());
            }
        }
        Ok(checkouts)
    }
}

fn without_carriage_returns(bytes: &[u8]) -> Vec<u8> {
    let lines = bytes.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    Vec::from_iter(lines).join(&b'\n')
}

fn mode_in_git(content: &Content) -> u32 {
    match content.mode {
        Content::LINK => Content::LINK,
        mode if mode & 0o100 != 0 => 0o100_755,
        _ => 0o100_644,
    }
}
