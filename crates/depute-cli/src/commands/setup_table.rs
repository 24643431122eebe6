//! The table in which `depute check` says what becomes of each part of a setup.

use camino::Utf8Path;
use depute::{
    host::{Fate, SetupPart},
    registry::Folders,
};

use crate::terminal::{self, inline};

pub(super) fn render(parts: &[SetupPart], folders: &Folders) -> String {
    let cells = |part: &SetupPart| {
        [
            state(part.fate),
            &part.what,
            &short_path(&part.path, folders),
            &part.note,
        ]
        .map(inline)
    };
    let rows: Vec<_> = parts.iter().map(cells).collect();
    terminal::table(["STATE", "PART", "FROM", "NOTE"], &rows)
}

fn state(fate: Fate) -> &'static str {
    match fate {
        Fate::Honoured => "honoured",
        Fate::NeedsTrust => "needs trust",
        Fate::Lost => "lost",
        Fate::Broken => "broken",
    }
}

fn short_path(path: &Utf8Path, folders: &Folders) -> String {
    let in_project = folders
        .project()
        .and_then(|root| path.strip_prefix(root).ok());
    match (in_project, path.strip_prefix(folders.home())) {
        (Some(inside), _) => inside.to_string(),
        (None, Ok(inside)) => format!("~/{inside}"),
        (None, Err(_)) => path.to_string(),
    }
}
