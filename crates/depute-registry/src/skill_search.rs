//! Finds the `SKILL.md` files in one skills folder, through the subfolders that group them.

use std::collections::VecDeque;

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::Diagnostic;

use crate::files;

pub(crate) const SKILL_FILE: &str = "SKILL.md";
const MAX_DEPTH: usize = 5;
const MAX_FOLDERS: usize = 20_000;

/// A `SKILL.md`, or the place where one would be.
pub(crate) struct FoundSkill {
    pub(crate) path: Utf8PathBuf,
    /// Why the file must not or can't be read.
    pub(crate) error: Option<Diagnostic>,
}

/// Finds the skills beneath `root`, shallower ones first.
///
/// No link may lead out of the `boundary`, which is a project or a plugin. Without a boundary, a link that
/// stands directly in `root` may lead anywhere, as it may for agents' tools, but a deeper one may not leave `root`.
pub(crate) fn search(root: &Utf8Path, boundary: Option<&Utf8Path>) -> Vec<FoundSkill> {
    let mut search = Search {
        root,
        boundary,
        found: Vec::new(),
    };
    let top = Folder {
        path: root.into(),
        depth: 0,
    };
    // A plugin may be one skill.
    if root.ends_with(SKILL_FILE) {
        search.add_skill(root.into(), &top);
        return search.found;
    }
    let mut pending = VecDeque::from([top]);
    let mut folder_count = 0;
    while let Some(folder) = pending.pop_front() {
        let subfolders = search.visit(&folder);
        folder_count += subfolders.len();
        if folder_count > MAX_FOLDERS {
            let error = Diagnostic::error(
                "this holds more than 20,000 folders, so not all of its skills are loaded",
            )
            .with_help("move some elsewhere");
            search.add_error(root.into(), error);
            break;
        }
        pending.extend(subfolders);
    }
    search.found
}

struct Folder {
    path: Utf8PathBuf,
    /// How far the folder is beneath the root.
    depth: usize,
}

struct Search<'a> {
    root: &'a Utf8Path,
    boundary: Option<&'a Utf8Path>,
    found: Vec<FoundSkill>,
}

impl Search<'_> {
    /// Notes what is in one folder, and returns the subfolders that are still to be searched.
    fn visit(&mut self, folder: &Folder) -> Vec<Folder> {
        let is_root = folder.depth == 0;
        // The usual case needs no listing.
        let usual_file = folder.path.join(SKILL_FILE);
        if !is_root && usual_file.exists() {
            self.add_skill(usual_file, folder);
            return Vec::new();
        }
        if (!is_root && is_hidden(&folder.path)) || self.escapes(&folder.path, folder) {
            return Vec::new();
        }

        let entries = self.list(&folder.path);
        let in_any_case = entries.iter().find(|entry| {
            entry
                .file_name()
                .is_some_and(|name| name.eq_ignore_ascii_case(SKILL_FILE))
        });
        if let Some(file) = in_any_case {
            self.add_skill(file.clone(), folder);
            // A skill's subfolders hold its own files, and no other skills.
            if !is_root {
                return Vec::new();
            }
        }
        self.report_mistakes(&entries);
        if folder.depth >= MAX_DEPTH {
            return Vec::new();
        }
        entries
            .into_iter()
            .filter(|entry| !entry.ends_with("node_modules") && entry.is_dir())
            .map(|path| Folder {
                path,
                depth: folder.depth + 1,
            })
            .collect()
    }

    /// A folder's entries, in order. There are none if it can't be listed.
    fn list(&mut self, folder: &Utf8Path) -> Vec<Utf8PathBuf> {
        match folder.read_dir_utf8() {
            Ok(entries) => {
                let mut paths: Vec<_> = entries.flatten().map(|entry| entry.into_path()).collect();
                paths.sort();
                paths
            }
            Err(error) if files::is_absent(&error) => Vec::new(),
            Err(error) => {
                let error = Diagnostic::error(format!("its folder can't be listed: {error}"))
                    .with_help("mend its permissions");
                self.add_error(folder.join(SKILL_FILE), error);
                Vec::new()
            }
        }
    }

    /// Reports the entries that were meant as skills, but aren't.
    fn report_mistakes(&mut self, entries: &[Utf8PathBuf]) {
        if let Some(file) = entries.iter().find(|entry| entry.ends_with("SKILL.md.txt")) {
            let error = Diagnostic::error("this is no skill with `.txt` in its name")
                .with_help("rename it to SKILL.md");
            self.add_error(file.clone(), error);
        }
        for entry in entries {
            let is_named_like_skill = entry.extension().is_none() && !is_hidden(entry);
            if is_named_like_skill && entry.is_symlink() && !entry.exists() {
                let error = Diagnostic::error("this link leads to nothing")
                    .with_help("mend it or remove it");
                self.add_error(entry.join(SKILL_FILE), error);
            }
        }
    }

    fn add_skill(&mut self, path: Utf8PathBuf, folder: &Folder) {
        let error = self.escapes(&path, folder).then(|| {
            let place = if self.boundary.is_some() {
                "the project or plugin"
            } else {
                "its skills folder"
            };
            leads_out_error(place)
        });
        self.found.push(FoundSkill { path, error });
    }

    fn add_error(&mut self, path: Utf8PathBuf, error: Diagnostic) {
        self.found.push(FoundSkill {
            path,
            error: Some(error),
        });
    }

    /// Whether `path`, which is `folder` or a file in it, is behind a link that may not be followed.
    fn escapes(&self, path: &Utf8Path, folder: &Folder) -> bool {
        match self.boundary {
            Some(boundary) => resolves_outside(path, boundary),
            None => {
                folder.depth > 1
                    && folder.path.is_symlink()
                    && resolves_outside(&folder.path, self.root)
            }
        }
    }
}

pub(crate) fn leads_out_error(place: &str) -> Diagnostic {
    Diagnostic::error(format!(
        "this skill is behind a link that leads out of {place}"
    ))
    .with_help("copy it in, or link it into the global skills folder")
}

pub(crate) fn resolves_outside(path: &Utf8Path, boundary: &Utf8Path) -> bool {
    let Ok(real_path) = path.canonicalize() else {
        return false;
    };
    !boundary
        .canonicalize()
        .is_ok_and(|boundary| real_path.starts_with(boundary))
}

/// Whether the name starts with a dot, as `.trash` and `.git` do.
fn is_hidden(path: &Utf8Path) -> bool {
    path.file_name().is_some_and(|name| name.starts_with('.'))
}
