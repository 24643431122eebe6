//! Finds the `SKILL.md` files in one folder, through the subfolders that group them.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::Diagnostic;

const FILE: &str = "SKILL.md";
const MAX_DEPTH: usize = 5;
const MAX_FOLDERS: usize = 20_000;

/// Each file, shallower ones first, and any reason why it can't be read. All must lie in `bound`, if there is one.
/// Otherwise a link that stands directly in `root` is trusted, as it is for agents' tools.
pub(crate) fn search(
    root: &Utf8Path,
    bound: Option<&Utf8Path>,
) -> Vec<(Utf8PathBuf, Option<Diagnostic>)> {
    let (mut found, mut pending, mut count) =
        (Vec::new(), VecDeque::from([(root.to_owned(), 0)]), 0);
    let leaves = |path: &Utf8Path, bound: &Utf8Path| {
        path.canonicalize()
            .is_ok_and(|real| !bound.canonicalize().is_ok_and(|it| real.starts_with(it)))
    };
    while let Some((folder, depth)) = pending.pop_front() {
        let own = Some(folder.join(FILE)).filter(|file| depth > 0 && file.exists());
        let strays = |path: &Utf8Path| match bound {
            Some(bound) => leaves(path, bound),
            None => depth > 1 && folder.is_symlink() && leaves(&folder, root),
        };
        let is_put_away = depth > 0 && is_hidden(&folder);
        let items = match own.is_some() || is_put_away || strays(&folder) {
            true => Vec::new(),
            false => listing(&folder).unwrap_or_else(|error| {
                let is_absent =
                    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
                let fault = Diagnostic::error(format!("its folder can't be listed: {error}"));
                found.extend((!is_absent).then(|| {
                    (
                        folder.join(FILE),
                        Some(fault.with_help("mend its permissions")),
                    )
                }));
                Vec::new()
            }),
        };
        let is_own = |item: &&Utf8PathBuf| {
            item.file_name()
                .is_some_and(|it| it.eq_ignore_ascii_case(FILE))
        };
        if let Some(file) = own.or_else(|| items.iter().find(is_own).cloned()) {
            let fault = strays(&file).then(|| stray(bound.is_some()));
            found.push((file, fault));
            if depth > 0 {
                continue;
            }
        }
        let misnamed = || {
            Diagnostic::error("this is no skill with `.txt` in its name")
                .with_help("rename it to SKILL.md")
        };
        found.extend(
            items
                .iter()
                .find(|it| it.ends_with("SKILL.md.txt"))
                .map(|it| (it.clone(), Some(misnamed()))),
        );
        let is_dead = |item: &&Utf8PathBuf| item.is_symlink() && !item.exists();
        let dead =
            || Diagnostic::error("this link leads to nothing").with_help("mend it or remove it");
        let may_be_skills = items
            .iter()
            .filter(|it| it.extension().is_none() && !is_hidden(it));
        found.extend(
            may_be_skills
                .filter(is_dead)
                .map(|link| (link.join(FILE), Some(dead()))),
        );
        let groups = |item: &Utf8PathBuf| !item.ends_with("node_modules") && item.is_dir();
        let before = pending.len();
        pending.extend(
            items
                .into_iter()
                .filter(|it| depth < MAX_DEPTH && groups(it))
                .map(|it| (it, depth + 1)),
        );
        count += pending.len() - before;
        if count > MAX_FOLDERS {
            let error = Diagnostic::error(
                "this holds more than 20,000 folders, so not all of its skills are loaded",
            );
            found.push((root.into(), Some(error.with_help("move some elsewhere"))));
            break;
        }
    }
    found
}

/// Such as `.trash` or `.git`.
fn is_hidden(path: &Utf8Path) -> bool {
    path.file_name().is_some_and(|name| name.starts_with('.'))
}

fn listing(folder: &Utf8Path) -> io::Result<Vec<Utf8PathBuf>> {
    let mut items = Vec::from_iter(folder.read_dir_utf8()?.flatten().map(|it| it.into_path()));
    items.sort();
    Ok(items)
}

fn stray(is_bound: bool) -> Diagnostic {
    let place = if is_bound {
        "the project or plugin"
    } else {
        "its skills folder"
    };
    Diagnostic::error(format!(
        "this skill is behind a link that leads out of {place}"
    ))
    .with_help("copy it in, or link it into the global skills folder")
}
