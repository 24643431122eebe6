//! Keeps the project out of the variables that an MCP server inherits.
//!
//! A server runs unconfined, and agents can write in the project. Many variables make a program load code: `PATH`,
//! `PYTHONPATH`, `NODE_OPTIONS`, `LD_PRELOAD` and so on. No list of them is complete, so only the value counts.

use std::{env, ffi::OsString};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;
use url::Url;

/// Removes the paths that lead into a project from variables' values.
pub(crate) struct ProjectFilter<'a> {
    /// The project's real path.
    pub(crate) project: &'a Utf8Path,
    /// What a leading `~/` stands for.
    pub(crate) home: &'a Utf8Path,
    /// The folder in which the server starts, from which relative paths count.
    pub(crate) start_folder: &'a Utf8Path,
}

impl ProjectFilter<'_> {
    /// Returns what a server may have of a variable's value, if anything.
    ///
    /// A search path keeps its other absolute entries. Any other value that leads into the project is dropped whole.
    pub(crate) fn apply(&self, value: OsString) -> Option<OsString> {
        let text = value.to_string_lossy();
        if !self.mentions_project(&text) {
            return Some(value);
        }
        let holds_options = text.trim_start().starts_with('-');
        if holds_options {
            return None;
        }
        let other_entries = env::split_paths(&value).filter(|entry| {
            entry.is_absolute() && !self.mentions_project(&entry.to_string_lossy())
        });
        let search_path = env::join_paths(other_entries).ok()?;
        // An empty search path would mean the current folder.
        (!search_path.is_empty()).then_some(search_path)
    }

    /// Whether `text` leads into the project when it is read as a path, as a search path or as a command's options.
    fn mentions_project(&self, text: &str) -> bool {
        if !text.contains('/') {
            return false;
        }
        let mut readings: Vec<String> = text.split(':').map(str::to_owned).collect();
        readings.push(text.to_owned());
        let words = shlex::split(text)
            .unwrap_or_else(|| text.split_whitespace().map(str::to_owned).collect());
        for word in &words {
            for part in word.split(['=', ',', ';']) {
                readings.extend(file_url_path(part));
                readings.extend(part.split(':').map(|it| without_option(it).to_owned()));
            }
        }
        readings.sort();
        readings.dedup();
        readings
            .iter()
            .any(|path| path.contains('/') && self.leads_into_project(path))
    }

    /// Whether `path` ends in the project or passes through it, since an agent could put a link on the way.
    fn leads_into_project(&self, path: &str) -> bool {
        let absolute = match path.strip_prefix("~/") {
            Some(rest) => self.home.join(rest),
            None => self.start_folder.join(path),
        };
        absolute
            .ancestors()
            .any(|ancestor| real_path(ancestor).starts_with(self.project))
    }
}

/// The path that a `file:` URL names.
fn file_url_path(text: &str) -> Option<String> {
    let url = Url::parse(text).ok().filter(|url| url.scheme() == "file")?;
    let path = Utf8PathBuf::try_from(url.to_file_path().ok()?).ok()?;
    Some(path.into_string())
}

/// The path in a word such as `-I/usr/include` or `@/etc/arguments`. Any other word is returned as it is.
fn without_option(word: &str) -> &str {
    match word.find('/') {
        Some(slash) if word.starts_with(['-', '@']) => &word[slash..],
        _ => word,
    }
}
