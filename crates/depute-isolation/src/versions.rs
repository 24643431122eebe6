//! The content of a snapshot's files, as it was and as it is.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use depute_sandbox::Sandbox;
use depute_types::{Content, Edit};

use crate::{
    Error,
    facts::Facts,
    snapshot::{Difference, Snapshot, paths},
};

impl Snapshot {
    /// The edits among these differences, and the files that changed but whose content, old or new, can't be had.
    pub(crate) fn edits<'a>(
        &self,
        differences: impl IntoIterator<Item = &'a Difference>,
    ) -> Result<(Vec<Edit>, Vec<Utf8PathBuf>), Error> {
        let mut room = self.limits.total;
        let fits = |it: &&Difference| {
            let size = it.old.iter().chain(&it.new).map(|facts| facts.size).max().unwrap_or(0);
            let fits = size <= self.limits.file.min(room) && (it.old.is_none() || it.object.is_some());
            room -= if fits { size } else { 0 };
            fits
        };
        let (within, beyond): (Vec<_>, Vec<_>) = differences.into_iter().partition(fits);
        let (tree, mut edits) = (Sandbox::new(self.store.root())?, Vec::new());
        let mut lost =
            Vec::from_iter(beyond.into_iter().filter(|it| it.old != it.new).map(|it| it.path.clone()));
        let indexed = within.iter().filter(|it| !self.memory.held.contains_key(&it.path));
        let mut objects = self.read(indexed.filter_map(|it| it.old.and(it.object.as_deref())))?.into_iter();
        for Difference { path, old, new, .. } in within {
            let mut bytes = || self.memory.held.get(path).cloned().map(Some).or_else(|| objects.next());
            let before = old.map(|facts| exact(bytes()??, facts));
            let now = new.map(|_| tree.entry(path)?.content(self.limits.file)).transpose();
            match (before.map_or(Some(None), |content| content.map(Some)), now) {
                (Some(old), Ok(new)) => edits.push(Edit::new(path, old, new.flatten().map(Content::from))),
                _ if old == new => {}
                _ => lost.push(path.clone()),
            }
        }
        edits.retain(|edit| edit.old != edit.new);
        Ok((edits, lost))
    }

    /// For each file that `commit` changed, what it was before that.
    pub(crate) fn before(&self, commit: &str) -> Result<BTreeMap<Utf8PathBuf, Option<Content>>, Error> {
        let listed =
            paths(&self.store.run(
                &["diff-tree", "-r", "-z", "--no-commit-id", "--no-renames", "--relative", commit],
                &[],
            )?);
        let field = |pair: &'_ [Utf8PathBuf], index| {
            pair[0].as_str().split(' ').nth(index).unwrap_or_default().to_owned()
        };
        let objects = Vec::from_iter(listed.chunks_exact(2).map(|pair| field(pair, 2)));
        let version = |(pair, bytes): (&[Utf8PathBuf], Option<Vec<u8>>)| {
            let mode = u32::from_str_radix(field(pair, 0).trim_start_matches(':'), 8).unwrap_or_default();
            let mode = if mode == Content::LINK { mode } else { mode & 0o777 };
            (pair[1].clone(), bytes.map(|bytes| (bytes, mode).into()))
        };
        Ok(listed.chunks_exact(2).zip(self.read(objects.iter().map(String::as_str))?).map(version).collect())
    }

    /// The bytes of each object, unless it is missing.
    fn read<'a>(&self, objects: impl Iterator<Item = &'a str>) -> Result<Vec<Option<Vec<u8>>>, Error> {
        let names = String::from_iter(objects.flat_map(|name| [name, "\n"]));
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let printed = self.store.run(&["cat-file", "--batch=%(objectsize)"], names.as_bytes())?;
        let mut rest = &printed[..];
        let next = || {
            let (head, after) = rest.split_at(rest.iter().position(|&byte| byte == b'\n')? + 1);
            let size: Option<usize> = String::from_utf8_lossy(head).trim().parse().ok();
            rest = after.get(size.map_or(0, |size| size + 1)..)?;
            Some(size.map(|size| after[..size].to_vec()))
        };
        Ok(std::iter::from_fn(next).collect())
    }
}

/// The file that `object` was made from. The repository may have stored it with other line ends, or through a filter.
fn exact(object: Vec<u8>, facts: Facts) -> Option<Content> {
    let bytes = match object.len() as u64 == facts.size {
        true => object,
        false => Vec::from_iter(object.split(|&byte| byte == b'\n')).join(&b"\r\n"[..]),
    };
    (bytes.len() as u64 == facts.size).then(|| (bytes, facts.mode).into())
}
