//! Matches paths against a glob as a model means it.
//!
//! Real names have brackets and braces too, as in `app/[id]/page.tsx`, and models don't escape them.

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

/// A pattern that matches as a glob, or with its brackets as plain text, or with `*` as its only wildcard.
pub(crate) struct Pattern {
    /// The pattern without a leading `./`.
    pub(crate) text: String,
    /// Why it is not a valid glob. That is reported only if nothing matches it as plain text either.
    pub(crate) syntax_error: Option<globset::Error>,
    interpretations: GlobSet,
}

impl Pattern {
    pub(crate) fn new(pattern: &str) -> Result<Self, globset::Error> {
        let text = pattern.trim_start_matches("./");
        let mut globs = vec![text.to_owned(), escape(text, "[]"), escape(text, "[]{}?\\")];
        globs.dedup();
        let mut interpretations = GlobSetBuilder::new();
        for glob in globs {
            if let Ok(glob) = GlobBuilder::new(&glob).literal_separator(true).build() {
                interpretations.add(glob);
            }
        }
        Ok(Self {
            text: text.to_owned(),
            syntax_error: Glob::new(text).err(),
            interpretations: interpretations.build()?,
        })
    }

    pub(crate) fn is_match(&self, path: &str) -> bool {
        self.interpretations.is_match(path)
    }

    /// The names of the folders that the pattern starts with, up to the first wildcard.
    pub(crate) fn leading_folders(&self) -> impl Iterator<Item = &str> {
        let folders = self
            .text
            .rsplit_once('/')
            .map_or("", |(folders, _)| folders);
        folders
            .split('/')
            .take_while(|name| !["", ".", ".."].contains(name) && !name.contains('*'))
    }
}

/// Puts a backslash before each of the `special` characters in `text`.
fn escape(text: &str, special: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if special.contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
