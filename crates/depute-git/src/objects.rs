//! Reads a repository's objects, and carries them from one repository to another.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;

use crate::{error::Error, folder::GitFolder, history::CommittedFile};

/// The items, one on each line.
fn lines<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    items.into_iter().flat_map(|item| [item, "\n"]).collect()
}

impl GitFolder {
    /// Those of `objects` that the repository has.
    pub fn existing<'a>(
        &self,
        objects: impl IntoIterator<Item = &'a str>,
    ) -> Result<BTreeSet<String>, Error> {
        let command = self.command(&["cat-file", "--batch-check=%(objectname)"]);
        let listed = self.text_output(command, lines(objects).as_bytes())?;
        Ok(listed
            .lines()
            .filter(|line| !line.ends_with(" missing"))
            .map(str::to_owned)
            .collect())
    }

    /// Whether the repository has `object` with all of its history and files. What its refs lead to
    /// is taken for granted.
    pub fn is_complete(&self, object: &str) -> bool {
        self.has_all_objects_of(&[object, "--not", "--all"])
    }

    /// Whether the repository has every object that its refs, their logs and its index lead to. That
    /// takes a walk of all history.
    pub fn is_whole(&self) -> bool {
        self.has_all_objects_of(&["--all", "--reflog", "--indexed-objects"])
    }

    fn has_all_objects_of(&self, revisions: &[&str]) -> bool {
        let walk = [
            "rev-list",
            "--objects",
            "--quiet",
            "--missing=allow-promisor",
        ];
        self.run(&[&walk, revisions].concat()).is_ok()
    }

    /// The object of each file in a commit, by its path from the top.
    pub fn files_of(&self, commit: &str) -> Result<BTreeMap<String, String>, Error> {
        let files = self.committed_files(commit)?;
        Ok(files
            .into_iter()
            .map(|(path, file)| (path, file.object))
            .collect())
    }

    /// Each file in a commit, by its path from the top.
    pub fn committed_files(&self, commit: &str) -> Result<BTreeMap<String, CommittedFile>, Error> {
        let listed = self.text(&["ls-tree", "-r", "-z", "--full-tree", commit])?;
        // Each entry is `MODE TYPE OBJECT\tPATH`.
        let parse = |entry: &str| {
            let (fields, path) = entry.split_once('\t')?;
            let (mode, object) = fields.split_once(" blob ")?;
            let file = CommittedFile {
                path: path.into(),
                object: object.into(),
                mode: u32::from_str_radix(mode, 8).ok()?,
            };
            Some((path.to_owned(), file))
        };
        Ok(listed.split('\0').filter_map(parse).collect())
    }

    /// Whether any commit has this object at this path.
    pub fn has_committed(&self, path: &Utf8Path, object: &str) -> Result<bool, Error> {
        let listed = self.text(&[
            "rev-list",
            "--all",
            "--objects",
            "--missing=allow-any",
            "--",
            path.as_str(),
        ])?;
        Ok(listed
            .lines()
            .any(|line| line.split_once(' ') == Some((object, path.as_str()))))
    }

    /// A file's bytes as git stores them.
    pub fn read_blob(&self, object: &str) -> Result<Vec<u8>, Error> {
        self.run(&["cat-file", "blob", object])
    }

    /// The name that each of these contents would have as an object. Nothing is added to the repository.
    pub fn hash_blobs(&self, contents: &[&[u8]]) -> Result<Vec<String>, Error> {
        let scratch = tempfile::tempdir()?;
        let mut paths = Vec::new();
        for (number, content) in contents.iter().enumerate() {
            let path = scratch.path().join(number.to_string());
            std::fs::write(&path, content)?;
            paths.extend(path.as_os_str().as_encoded_bytes());
            paths.push(b'\n');
        }
        let command = self.command(&["hash-object", "--no-filters", "--stdin-paths"]);
        let listed = self.text_output(command, &paths)?;
        Ok(listed.lines().map(str::to_owned).collect())
    }

    /// A pack of the objects that `tips` lead to, less those that `known` lead to and those that
    /// the repository only borrows.
    pub fn pack(&self, tips: &[&str], known: &[&str]) -> Result<Vec<u8>, Error> {
        self.pack_objects(&["--local"], tips, known)
    }

    /// A pack of the objects that `tips` lead to, borrowed ones too, less those that `known` lead to.
    pub fn pack_with_borrowed(&self, tips: &[&str], known: &[&str]) -> Result<Vec<u8>, Error> {
        self.pack_objects(&[], tips, known)
    }

    fn pack_objects(
        &self,
        options: &[&str],
        tips: &[&str],
        known: &[&str],
    ) -> Result<Vec<u8>, Error> {
        let input = format!(
            "{}--not\n{}",
            lines(tips.iter().copied()),
            lines(known.iter().copied())
        );
        let command =
            self.command(&[&["pack-objects", "--revs", "--stdout", "--quiet"], options].concat());
        self.output(command, input.as_bytes())
    }

    /// Adds the objects of a [pack](Self::pack).
    pub fn unpack(&self, pack: &[u8]) -> Result<(), Error> {
        self.output(self.command(&["unpack-objects", "-q", "--strict"]), pack)?;
        Ok(())
    }
}
