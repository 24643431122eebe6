//! Lists the agent files, or the command files, in one folder, through its subfolders and links.

use std::{
    collections::HashSet,
    fs::{self, Metadata},
    io::{self, ErrorKind},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::{Diagnostic, Severity};
use rustix::io::Errno;

use crate::{
    files::{self, FileId, MAX_FILE_BYTES, Stamp, too_large, unreadable},
    other_tools::{CODEX_AGENTS, GEMINI_AGENTS},
    source::Source,
};

const MAX_FILES: usize = 20_000;

/// What a walk found at one path.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Found {
    /// An agent file. It has no stamp if it has only just changed.
    File(Option<Stamp>),
    /// Something that can't be read as a file.
    Unusable(Diagnostic),
    /// A folder whose files are unknown.
    UnlistedFolder(Diagnostic),
}

impl Found {
    pub(crate) fn file(metadata: &Metadata) -> Self {
        if metadata.len() > MAX_FILE_BYTES {
            Self::Unusable(too_large())
        } else {
            Self::File(Stamp::of(metadata))
        }
    }
}

/// The result of walking one source. Two walks are equal if nothing has changed between them.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Walk {
    pub(crate) found: Vec<(Utf8PathBuf, Found)>,
    /// The folders that were listed.
    pub(crate) folders: Vec<Utf8PathBuf>,
    /// The links that were met.
    pub(crate) links: Vec<Utf8PathBuf>,
    visited: HashSet<FileId>,
    entry_count: usize,
    /// Whether the wanted files are TOML, and not Markdown.
    has_toml_files: bool,
}

struct Folder {
    path: Utf8PathBuf,
    id: FileId,
}

impl Walk {
    pub(crate) fn of_source(source: &Source) -> Self {
        if let Some(problem) = &source.problem {
            return Self::single(&source.path, Found::Unusable(problem.clone()));
        }
        // A plugin may name single files.
        if source.plugin.is_some()
            && let Ok(metadata) = source.path.metadata()
            && metadata.is_file()
        {
            return Self::single(&source.path, Found::file(&metadata));
        }
        Self::of_files_in(&source.path, source.has_toml_files())
    }

    pub(crate) fn of_folder(root: &Utf8Path) -> Self {
        Self::of_files_in(root, false)
    }

    fn of_files_in(root: &Utf8Path, has_toml_files: bool) -> Self {
        let metadata = match fs::metadata(root) {
            Ok(metadata) => metadata,
            Err(error) => return Self::of_unreachable(root, error),
        };
        let mut walk = Self {
            has_toml_files,
            ..Self::default()
        };
        walk.descend(Folder {
            path: root.into(),
            id: FileId::of(&metadata),
        });
        if walk.entry_count > MAX_FILES {
            let error =
                Diagnostic::error("this folder holds more than 20,000 files, so none is loaded")
                    .with_help("move some elsewhere");
            walk.found = vec![(root.into(), Found::UnlistedFolder(error))];
        }
        walk
    }

    fn of_unreachable(root: &Utf8Path, error: io::Error) -> Self {
        // The broken link may be a folder above the root, such as `.bricks`.
        let broken_link = root
            .ancestors()
            .take_while(|path| !path.exists())
            .find(|path| path.is_symlink());
        match broken_link {
            Some(link) => Self::single(link, Found::UnlistedFolder(broken_link_error(&error))),
            None if files::is_absent(&error) => Self::default(),
            None => Self::single(root, Found::UnlistedFolder(unreadable(error))),
        }
    }

    fn single(path: &Utf8Path, found: Found) -> Self {
        Self {
            found: vec![(path.into(), found)],
            ..Self::default()
        }
    }

    /// Lists `root` and the folders beneath it, depth first and in the order of their names.
    fn descend(&mut self, root: Folder) {
        let mut pending = vec![root];
        while self.entry_count <= MAX_FILES
            && let Some(folder) = pending.pop()
        {
            if !self.visited.insert(folder.id) {
                let warning = Diagnostic::warning(
                    "this is a loop, or a second way to a folder that is already read",
                )
                .with_help("remove the link");
                self.found.push((folder.path, Found::Unusable(warning)));
                continue;
            }
            match self.list(&folder.path) {
                Ok(subfolders) => pending.extend(subfolders.into_iter().rev()),
                Err(error) => self.found.push((
                    folder.path.clone(),
                    Found::UnlistedFolder(unreadable(error)),
                )),
            }
            self.folders.push(folder.path);
        }
    }

    /// Notes a folder's files, and returns its subfolders in order.
    fn list(&mut self, folder: &Utf8Path) -> io::Result<Vec<Folder>> {
        let mut subfolders = Vec::new();
        for entry in fs::read_dir(folder)?.take(MAX_FILES + 1) {
            let entry = entry?;
            self.entry_count += 1;
            let name = entry.file_name();
            let path = folder.join(&*name.to_string_lossy());
            let is_link = entry.file_type()?.is_symlink();
            if is_link {
                self.links.push(path.clone());
            }
            let metadata = if is_link {
                fs::metadata(&path)
            } else {
                entry.metadata()
            };
            let found = match metadata {
                Ok(metadata) if metadata.is_dir() => {
                    if name != ".git" {
                        subfolders.push(Folder {
                            path,
                            id: FileId::of(&metadata),
                        });
                    }
                    continue;
                }
                Err(error) if is_link && self.wants(&path) => {
                    Found::Unusable(broken_link_error(&error))
                }
                // Without an extension, the link may have led to a folder of agents.
                Err(error) if is_link && path.extension().is_none() => {
                    Found::Unusable(broken_link_error(&error).with_severity(Severity::Warning))
                }
                _ if !self.wants(&path) => continue,
                _ if name.to_str().is_none() => Found::Unusable(
                    Diagnostic::error("this file's name is not UTF-8").with_help("rename it"),
                ),
                Ok(metadata) => Found::file(&metadata),
                // The file was removed during the listing.
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => Found::Unusable(unreadable(error)),
            };
            self.found.push((path, found));
        }
        subfolders.sort_by(|first, second| first.path.cmp(&second.path));
        Ok(subfolders)
    }

    fn wants(&self, path: &Utf8Path) -> bool {
        let name = path.file_name().unwrap_or_default();
        let is_within = |folder| path.ancestors().any(|ancestor| ancestor.ends_with(folder));
        // Editors and macOS leave `.#name.md` and `._name.md` beside the real file.
        let is_leftover = name.starts_with(".#") || name.starts_with("._");
        // Gemini CLI's users switch a file off in this way.
        let is_switched_off = name.starts_with('_') && is_within(GEMINI_AGENTS);
        let is_toml = self.has_toml_files || is_within(CODEX_AGENTS);
        let wanted = if is_toml { "toml" } else { "md" };
        let extension = path.extension().unwrap_or_default();
        extension.eq_ignore_ascii_case(wanted) && !is_leftover && !is_switched_off
    }
}

fn broken_link_error(error: &io::Error) -> Diagnostic {
    let message = match Errno::from_io_error(error) {
        Some(Errno::LOOP) => "this link leads round in a loop".to_owned(),
        Some(Errno::NOENT) => "this link leads to nothing".to_owned(),
        _ => format!("this link can't be followed: {error}"),
    };
    Diagnostic::error(message).with_help("mend it or remove it")
}
