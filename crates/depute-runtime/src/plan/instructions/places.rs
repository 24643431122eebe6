//! Which files hold instructions.

use camino::{Utf8Path, Utf8PathBuf};
use depute_registry::{Folders, Personal};

const OWN_FILE: &str = "AGENTS.md";
const CLAUDE_FILES: [&str; 3] = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];
const RULES_FOLDER: &str = ".claude/rules";
/// These bounds also end a loop of links.
const MAX_RULE_DEPTH: usize = 5;
const MAX_RULE_ENTRIES: usize = 2000;

/// The user's files that exist, without the rule files.
pub(super) fn personal(folders: &Folders) -> Vec<Utf8PathBuf> {
    let mut files = Vec::new();
    if folders.personal() != Personal::All {
        return files;
    }
    files.extend(folders.settings().map(|folder| folder.join(OWN_FILE)));
    if folders.imports() {
        files.extend(folders.managed().map(|folder| folder.join("CLAUDE.md")));
        files.push(folders.in_home(".claude/CLAUDE.md"));
    }
    files.retain(|file| file.exists());
    files
}

pub(super) fn personal_rules(folders: &Folders) -> Vec<Utf8PathBuf> {
    if folders.personal() != Personal::All {
        return Vec::new();
    }
    rule_files(folders, &folders.in_home(RULES_FOLDER))
}

/// The files that exist in one `folder` of the project, relative to the project.
pub(super) fn of_folder(
    folders: &Folders,
    project: &Utf8Path,
    folder: &Utf8Path,
) -> Vec<Utf8PathBuf> {
    let imported = CLAUDE_FILES.into_iter().filter(|_| folders.imports());
    let names = [OWN_FILE].into_iter().chain(imported);
    let files = names.map(|name| folder.join(name));
    files.filter(|file| project.join(file).exists()).collect()
}

/// The project's rule files, relative to the project.
pub(super) fn project_rules(folders: &Folders, project: &Utf8Path) -> Vec<Utf8PathBuf> {
    let files = rule_files(folders, &project.join(RULES_FOLDER));
    let relative = files
        .iter()
        .filter_map(|file| file.strip_prefix(project).ok());
    relative.map(Into::into).collect()
}

/// Whether one `folder` of the project has instructions of its own.
pub(crate) fn exist_in(folders: &Folders, project: &Utf8Path, folder: &Utf8Path) -> bool {
    !of_folder(folders, project, folder).is_empty()
}

/// The Markdown files beneath `root`, in order.
fn rule_files(folders: &Folders, root: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut files = Vec::new();
    if !folders.imports() {
        return files;
    }
    let mut pending = vec![(root.to_owned(), 0)];
    let mut room = MAX_RULE_ENTRIES;
    while let Some((folder, depth)) = pending.pop() {
        let entries = folder.read_dir_utf8().into_iter().flatten().flatten();
        for entry in entries.take(room) {
            room -= 1;
            let is_hidden = entry.file_name().starts_with('.');
            let path = entry.into_path();
            let is_markdown = path
                .extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("md"));
            if is_hidden {
                continue;
            } else if path.is_dir() && depth < MAX_RULE_DEPTH {
                pending.push((path, depth + 1));
            } else if is_markdown {
                files.push(path);
            }
        }
    }
    files.sort();
    files
}
