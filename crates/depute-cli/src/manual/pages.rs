//! Reads the manual's pages, and keeps the generated ones current.

use std::{env, fs};

use camino::{Utf8Path, Utf8PathBuf};

const REGENERATE: &str = "INSTA_UPDATE=always cargo test -p depute-cli --bin depute manual";

pub(super) fn root() -> Utf8PathBuf {
    Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The path and the text of each file with this extension beneath `folder`.
pub(super) fn files_in(folder: &Utf8Path, extension: &str) -> Vec<(Utf8PathBuf, String)> {
    let mut files = Vec::new();
    for entry in folder.read_dir_utf8().unwrap() {
        let path = entry.unwrap().into_path();
        if path.is_dir() {
            files.extend(files_in(&path, extension));
        } else if path.extension() == Some(extension) {
            let text = fs::read_to_string(&path).unwrap();
            files.push((path, text));
        }
    }
    files
}

/// The README and every page under `docs/`.
pub(super) fn all() -> Vec<(Utf8PathBuf, String)> {
    let readme = root().join("README.md");
    let mut pages = files_in(&root().join("docs"), "md");
    pages.push((readme.clone(), fs::read_to_string(readme).unwrap()));
    pages
}

/// Fails unless the generated page `name` holds `text`. It is updated as a snapshot is.
pub(super) fn assert_current(name: &str, text: &str) {
    let path = root().join("docs").join(name);
    let text = format!("<!-- Generated from the code by: {REGENERATE} -->\n\n{text}");
    if env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs::write(&path, &text).unwrap();
    }
    let is_current = fs::read_to_string(&path).is_ok_and(|stored| stored == text);
    assert!(is_current, "docs/{name} is stale; run `{REGENERATE}`");
}

/// One row of a Markdown table.
pub(super) fn row(cells: &[&str]) -> String {
    let cells: Vec<_> = cells.iter().map(|cell| cell.replace('|', "\\|")).collect();
    format!("| {} |\n", cells.join(" | "))
}
