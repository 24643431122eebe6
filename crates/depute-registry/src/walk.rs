//! Lists one folder's agent files, through subfolders and links.

use std::{
    collections::HashSet,
    fs::{self, Metadata},
    io::{self, ErrorKind},
    os::unix::fs::MetadataExt,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::Diagnostic;

use crate::{
    files::{MAX_FILE_BYTES, Stamp, too_large, unreadable},
    folders::{CODEX, Source},
};

const MAX_FILES: usize = 20_000;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Found {
    File(Option<Stamp>),
    /// Something that can't be read as a file.
    Fault(Diagnostic),
    /// A folder whose files are unknown.
    Hidden(Diagnostic),
}

impl Found {
    pub(crate) fn file(metadata: &Metadata) -> Self {
        if metadata.len() > MAX_FILE_BYTES {
            Self::Fault(too_large())
        } else {
            Self::File(Stamp::of(metadata))
        }
    }
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Walk {
    pub(crate) found: Vec<(Utf8PathBuf, Found)>,
    /// The folders that were listed, and the links that were met: where a change would matter.
    pub(crate) folders: Vec<Utf8PathBuf>,
    pub(crate) links: Vec<Utf8PathBuf>,
    visited: HashSet<(u64, u64)>,
    count: usize,
}

fn is_agent_file(path: &Utf8Path) -> bool {
    // Editors and macOS leave `.#name.md` and `._name.md` beside the real file.
    let is_litter = path
        .file_name()
        .is_some_and(|name| name.starts_with(".#") || name.starts_with("._"));
    let wanted = if path.ancestors().any(|folder| folder.ends_with(CODEX)) {
        "toml"
    } else {
        "md"
    };
    !is_litter
        && path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn bad_link(error: &io::Error) -> Diagnostic {
    let cause = match error
        .raw_os_error()
        .map(rustix::io::Errno::from_raw_os_error)
    {
        Some(rustix::io::Errno::LOOP) => "this link leads round in a loop".to_owned(),
        _ if error.kind() == ErrorKind::NotFound => "this link leads to nothing".to_owned(),
        _ => format!("this link can't be followed: {error}"),
    };
    Diagnostic::error(cause).with_help("mend it or remove it")
}

impl Walk {
    pub(crate) fn of_source(source: &Source) -> Self {
        // A plugin may name single files.
        let file = || {
            source
                .plugin
                .as_ref()
                .and_then(|_| source.folder.metadata().ok())
                .filter(Metadata::is_file)
        };
        match source
            .fault
            .clone()
            .map(Found::Fault)
            .or_else(|| file().as_ref().map(Found::file))
        {
            Some(found) => Self {
                found: vec![(source.folder.clone(), found)],
                ..Self::default()
            },
            None => Self::of(&source.folder),
        }
    }

    pub(crate) fn of(root: &Utf8Path) -> Self {
        let mut walk = Self::default();
        // The link may be the folder above, such as `.bricks`.
        let dead_link = || {
            root.ancestors()
                .take_while(|path| !path.exists())
                .find(|path| path.is_symlink())
        };
        match fs::metadata(root).map_err(|error| (error, dead_link())) {
            Ok(metadata) => walk.descend(root, &metadata),
            Err((error, Some(link))) => walk
                .found
                .push((link.into(), Found::Hidden(bad_link(&error)))),
            Err((error, _))
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err((error, _)) => walk
                .found
                .push((root.into(), Found::Hidden(unreadable(error)))),
        }
        if walk.count > MAX_FILES {
            let error =
                Diagnostic::error("this folder holds more than 20,000 files, so none is loaded");
            walk.found = vec![(
                root.into(),
                Found::Hidden(error.with_help("move some elsewhere")),
            )];
        }
        walk
    }

    fn descend(&mut self, root: &Utf8Path, metadata: &Metadata) {
        let mut pending = vec![(root.to_owned(), (metadata.dev(), metadata.ino()))];
        while let Some((folder, identity)) = pending.pop().filter(|_| self.count <= MAX_FILES) {
            if !self.visited.insert(identity) {
                let warning = Diagnostic::warning(
                    "this is a loop, or a second way to a folder that is already read",
                );
                self.found
                    .push((folder, Found::Fault(warning.with_help("remove the link"))));
                continue;
            }
            match self.list(&folder) {
                Ok(subfolders) => pending.extend(subfolders.into_iter().rev()),
                Err(error) => self
                    .found
                    .push((folder.clone(), Found::Hidden(unreadable(error)))),
            }
            self.folders.push(folder);
        }
    }

    /// Notes a folder's files, and gives its subfolders in order.
    fn list(&mut self, folder: &Utf8Path) -> io::Result<Vec<(Utf8PathBuf, (u64, u64))>> {
        let mut subfolders = Vec::new();
        for item in fs::read_dir(folder)?.take(MAX_FILES + 1) {
            let item = item?;
            self.count += 1;
            let name = item.file_name();
            let path = folder.join(&*name.to_string_lossy());
            let is_link = item.file_type()?.is_symlink();
            if is_link {
                self.links.push(path.clone());
            }
            let found = match if is_link {
                fs::metadata(&path)
            } else {
                item.metadata()
            } {
                Ok(metadata) if metadata.is_dir() => {
                    subfolders
                        .extend((name != ".git").then(|| (path, (metadata.dev(), metadata.ino()))));
                    continue;
                }
                Err(error) if is_link && is_agent_file(&path) => Found::Fault(bad_link(&error)),
                Err(error) if is_link && path.extension().is_none() => {
                    let mut warning = bad_link(&error);
                    warning.severity = depute_definition::Severity::Warning;
                    Found::Fault(warning)
                }
                _ if !is_agent_file(&path) => continue,
                _ if name.to_str().is_none() => Found::Fault(
                    Diagnostic::error("this file's name is not UTF-8").with_help("rename it"),
                ),
                Ok(metadata) => Found::file(&metadata),
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => Found::Fault(unreadable(error)),
            };
            self.found.push((path, found));
        }
        subfolders.sort();
        Ok(subfolders)
    }
}
