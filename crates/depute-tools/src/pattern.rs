//! A pattern of paths, as a model means it. Real names have brackets and braces too, as in `app/[id]/page.tsx`.

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

pub(crate) struct Pattern {
    pub(crate) text: String,
    readings: GlobSet,
    /// What is wrong with it as a glob, which matters only if it spells out no path either.
    pub(crate) fault: Option<globset::Error>,
}

impl Pattern {
    /// It matches as a glob, with its brackets as plain text, or with only `*` as a wildcard.
    pub(crate) fn new(written: &str) -> Result<Self, globset::Error> {
        let text = written.trim_start_matches("./").to_owned();
        let plain = |special: &str| {
            String::from_iter(
                text.chars()
                    .flat_map(|c| [special.contains(c).then_some('\\'), Some(c)])
                    .flatten(),
            )
        };
        let mut forms = vec![text.clone(), plain("[]"), plain("[]{}?\\")];
        forms.dedup();
        let mut readings = GlobSetBuilder::new();
        for glob in forms
            .iter()
            .filter_map(|form| GlobBuilder::new(form).literal_separator(true).build().ok())
        {
            readings.add(glob);
        }
        Ok(Self {
            readings: readings.build()?,
            fault: Glob::new(&text).err(),
            text,
        })
    }

    pub(crate) fn is_match(&self, path: &str) -> bool {
        self.readings.is_match(path)
    }

    /// The names that it starts with, which may be folders.
    pub(crate) fn leading_names(&self) -> impl Iterator<Item = &str> {
        let folders = self
            .text
            .rsplit_once('/')
            .map_or("", |(folders, _)| folders);
        folders
            .split('/')
            .take_while(|name| !["", ".", ".."].contains(name) && !name.contains('*'))
    }
}
